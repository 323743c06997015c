"""What lookups return."""

from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class Recommendation(NamedTuple):
    item: str
    score: float
    # The model that chose the item, or the fallback that filled its place.
    source: str


class Recommendations(list[Recommendation]):
    """A list, best first, that knows how fresh it is.

    `as_of` is the time of the newest event that the namespace holds. `staleness` is how many
    seconds the rows behind the list may lag that; it is 0 once the namespace has settled.
    """

    def __init__(self, items: Iterable[Recommendation], now: int | None, staleness: float) -> None:
        super().__init__(items)
        self._now, self.staleness = now, staleness

    @property
    def as_of(self) -> datetime | None:
        return moment(self._now)

    def as_json(self) -> dict[str, Any]:
        items = [recommendation._asdict() for recommendation in self]
        return {"items": items, "as_of": iso_time(self._now), "staleness": round(self.staleness, 3)}


def moment(microseconds: int | None) -> datetime | None:
    return None if microseconds is None else _EPOCH + timedelta(microseconds=microseconds)


def iso_time(microseconds: int | None) -> str | None:
    when = moment(microseconds)
    return when.isoformat().replace("+00:00", "Z") if when else None
