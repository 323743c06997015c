"""A summary of how an input was read."""

from collections.abc import Iterable
from datetime import timedelta
from itertools import islice
from typing import Any

from streamrec.events.batch import EventBatch
from streamrec.events.times import EPOCH

_REASONS = 20


def preview(batches: Iterable[EventBatch], shown: int) -> dict[str, Any]:
    """Counts, the time span, the first events and removals, and one example of each rejection."""
    counts = dict.fromkeys(("events", "removals", "ignored", "rejected"), 0)
    events: list[dict[str, Any]] = []
    removals: list[dict[str, Any]] = []
    reasons: dict[str, dict[str, Any]] = {}
    extremes: list[int] = []
    for batch in batches:
        sizes = len(batch), len(batch.removals), batch.ignored, len(batch.rejected)
        counts = {name: counts[name] + size for name, size in zip(counts, sizes, strict=True)}
        rows = zip(batch.users, batch.items, batch.times, strict=True)
        events += [_row(*row, "time") for row in islice(rows, shown - len(events))]
        removals += [_row(*row, "until") for row in batch.removals[: shown - len(removals)]]
        extremes += [batch.times.min(), batch.times.max()] if len(batch) else []
        for rejection in batch.rejected:
            if rejection.reason in reasons or len(reasons) < _REASONS:
                reasons.setdefault(rejection.reason, {"count": 0, **rejection._asdict()})[
                    "count"
                ] += 1
    return {
        "counts": counts,
        "first": _iso(min(extremes)) if extremes else None,
        "last": _iso(max(extremes)) if extremes else None,
        "events": events,
        "removals": removals,
        "rejected": sorted(reasons.values(), key=lambda group: -group["count"]),
    }


def _row(user: str | None, item: str | None, time: int, label: str) -> dict[str, Any]:
    return {"user": user, "item": item, label: _iso(time)}


def _iso(time: int) -> str:
    return (EPOCH + timedelta(microseconds=int(time))).isoformat().replace("+00:00", "Z")
