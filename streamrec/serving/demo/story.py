"""The demo in a terminal: stream a log, then let one user act and watch her list."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numba.core import event

from streamrec.errors import InputError
from streamrec.events.batch import SECOND, EventBatch
from streamrec.serving.demo.memory import redis_in_memory
from streamrec.serving.reader import Reader
from streamrec.serving.results import Recommendation, Recommendations
from streamrec.serving.status import status
from streamrec.store.writer import Writer

NAMESPACE = "demo"
_STREAMED, _BATCH = 2_000, 500
_ACTS = 3
_LIST_LENGTH = 5
# A list reacts most visibly for someone with a few items, rather than hundreds.
_IDEAL_HISTORY = 6


class Plot(NamedTuple):
    """What everyone else has done, and what one user then does."""

    past: EventBatch
    user: str
    acts: list[str]


class Scene(NamedTuple):
    item: str | None  # None before her first act
    listed: Recommendations
    reasons: list[str]
    # From handing her event to the writer until her new list was read.
    seconds: float


def in_time_order(batches: Iterable[EventBatch]) -> EventBatch:
    whole, times = EventBatch(), []
    for batch in batches:
        whole.users += batch.users
        whole.items += batch.items
        whole.removals += batch.removals
        whole.rejected += batch.rejected
        whole.ignored += batch.ignored
        times.append(batch.times)
    if not whole.users:
        raise InputError("The log holds no events: `streamrec check LOG` shows how it is read")
    whole.times = np.concatenate(times)
    return _with_events(whole, np.argsort(whole.times, kind="stable"))


def plot_of(log: EventBatch) -> Plot:
    """Holds back the last items of one recently active user."""
    histories: dict[str, dict[str, None]] = defaultdict(dict)
    for user, item in zip(log.users, log.items, strict=True):
        histories[user][item] = None
    star = min(reversed(histories), key=lambda user: abs(len(histories[user]) - _IDEAL_HISTORY))
    acts = list(histories[star])[-_ACTS:]
    pairs = zip(log.users, log.items, strict=True)
    kept = np.flatnonzero([user != star or item not in acts for user, item in pairs])
    return Plot(_with_events(log, kept), star, acts)


def part(log: EventBatch, start: int, stop: int) -> EventBatch:
    """The first part carries the log's removals and rejections."""
    span = slice(start, stop)
    base = EventBatch() if start else log
    return replace(base, users=log.users[span], items=log.items[span], times=log.times[span])


def stream(writer: Writer, log: EventBatch) -> None:
    """Backfills the older events, commits the newest batch by batch as a consumer does, settles."""
    backfilled = max(len(log) - _STREAMED, 1)
    writer.ingest([part(log, 0, backfilled)])
    for start in range(backfilled, len(log), _BATCH):
        writer.write(part(log, start, start + _BATCH))
    writer.settle()


def tell(plot: Plot, model_settings: dict[str, Any]) -> tuple[dict[str, Any], list[Scene]]:
    """The namespace's status before she acts, and her list before and after each act."""
    client = redis_in_memory()
    with Writer(client, NAMESPACE, model_settings) as writer:
        stream(writer, plot.past)
        held, reader = status(client, NAMESPACE), Reader(client, NAMESPACE)
        return held, [_scene(writer, reader, plot.user, item) for item in [None, *plot.acts]]


def _scene(writer: Writer, reader: Reader, user: str, item: str | None) -> Scene:
    started = time.perf_counter()
    if item is not None:
        writer.write(EventBatch([user], [item], np.array([(writer.head.now or 0) + SECOND])))
    listed = reader.recommend(user, _LIST_LENGTH)
    seconds = time.perf_counter() - started
    return Scene(item, listed, [_reason(reader, user, entry) for entry in listed], seconds)


def _reason(reader: Reader, user: str, entry: Recommendation) -> str:
    parts = reader.explain(user, entry.item, entry.source).parts
    return ": ".join(filter(None, [parts[0].because_of, parts[0].text])) if parts else entry.source


def on_first_compilation(tell: Callable[[], None]) -> AbstractContextManager[Any]:
    """Numba signals only real compilations, not kernels that it loads from its cache."""

    class Listener(event.Listener):
        told = False

        def on_start(self, _: object) -> None:
            if not self.told:
                self.told = True
                tell()

        def on_end(self, _: object) -> None:
            pass

    return event.install_listener("numba:compile", Listener())


def _with_events(log: EventBatch, chosen: np.ndarray) -> EventBatch:
    places = chosen.tolist()
    users, items = ([column[at] for at in places] for column in (log.users, log.items))
    return replace(log, users=users, items=items, times=log.times[chosen])
