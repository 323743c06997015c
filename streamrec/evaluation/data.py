"""A whole log in memory, in the order in which it is replayed."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from streamrec.engine.ids import Ids
from streamrec.engine.log import Events, Log, time_order
from streamrec.engine.ragged import group, offsets_of
from streamrec.engine.tombstones import Tombstones
from streamrec.errors import InputError
from streamrec.evaluation.renumbering import is_numbered_by_user
from streamrec.events.batch import EventBatch
from streamrec.events.logs import read_frame, read_logs
from streamrec.events.settings import InputSettings
from streamrec.models.rows import Array
from streamrec.progress import counted

# A path, several paths, or a pandas or Polars frame.
Source = Any
Notify = Callable[[str], None]


@dataclass(frozen=True)
class Dataset:
    """Distinct events by time, and equal times by hash. An event's place is its index."""

    users: Ids = field(repr=False)
    items: Ids = field(repr=False)
    events: Events
    ratings: Array | None = None

    def __len__(self) -> int:
        return len(self.events.times)

    @property
    def item_numbers(self) -> int:
        return len(self.items.names)

    def take(self, chosen: Array | slice) -> "Dataset":
        ratings = None if self.ratings is None else self.ratings[chosen]
        return Dataset(self.users, self.items, self.events.take(chosen), ratings)

    def sizes(self) -> dict[str, int]:
        users, items = (len(np.unique(column)) for column in self.events[:2])
        return {"events": len(self), "users": users, "items": items}

    @cached_property
    def pairs(self) -> Array:
        """One number for each combination of user and item."""
        return self.events.users << 32 | self.events.items

    @cached_property
    def repeated_at(self) -> Array:
        """The place of the next event of the same user and item, or the length of the log."""
        order = self.pairs.argsort(kind="stable")
        same = self.pairs[order[1:]] == self.pairs[order[:-1]]
        places = np.full(len(self), len(self))
        places[order[:-1][same]] = order[1:][same]
        return places

    @cached_property
    def is_first(self) -> Array:
        """Which events are their user's first with that item."""
        first = np.ones(len(self) + 1, np.bool_)
        first[self.repeated_at] = False
        return first[:-1]

    @cached_property
    def popularity(self) -> Array:
        """The number of users of each item."""
        return np.bincount(self.events.items[self.is_first], minlength=self.item_numbers)

    def history(self, user: int, before: int, retain: int = 0) -> Array:
        """Of `places_of`, her last event with each item."""
        hers = self.places_of(user, before, retain)
        return hers[self.repeated_at[hers] >= before]

    def places_of(self, user: int, before: int, retain: int = 0) -> Array:
        """The user's events before a place, except those older than `retain` microseconds."""
        offsets, places = self._by_user
        hers = places[offsets[user] : offsets[user + 1]]
        hers = hers[: hers.searchsorted(before)]
        if retain:
            hers = hers[self.events.times[hers] >= self.events.times[before - 1] - retain]
        return hers

    @cached_property
    def history_lengths(self) -> Array:
        """How many distinct items the user of each event had before it."""
        offsets, places = self._by_user
        firsts = offsets_of(self.is_first[places])
        lengths = np.empty(len(self), np.int64)
        lengths[places] = firsts[:-1] - firsts[offsets[:-1]].repeat(np.diff(offsets))
        return lengths

    @cached_property
    def _by_user(self) -> tuple[Array, Array]:
        sizes = np.bincount(self.events.users, minlength=len(self.users.names))
        return offsets_of(sizes), group(self.events.users)[2]


def batches_of(
    source: Source, settings: InputSettings, ratings: bool = False, notify: Notify = lambda _: None
) -> Iterator[EventBatch]:
    if hasattr(source, "columns"):
        return read_frame(source, settings, ratings=ratings)
    paths = [source] if isinstance(source, str | Path) else list(source)
    return read_logs(paths, settings, ratings=ratings, notify=notify)


def load(
    sources: Sequence[Source],
    settings: InputSettings,
    *,
    ratings: bool = False,
    notify: Notify = lambda _: None,
) -> list[Dataset]:
    """One data set for each source, all with the same numbers. Only the last gets ratings."""
    log = Log()
    wanted = [False] * (len(sources) - 1) + [ratings]
    loaded = [
        _dataset(Log(log.users, log.items), batches_of(source, settings, rated, notify), notify)
        for source, rated in zip(sources, wanted, strict=True)
    ]
    if is_numbered_by_user(Events.join([data.events for data in loaded]), log.items):
        log.items.order_matters = False
        notify("Items were numbered user by user, which would leak: blend goes without `siblings`")
    return loaded


def _dataset(log: Log, batches: Iterable[EventBatch], notify: Notify) -> Dataset:
    """Events that a later removal takes back are left out, as `ingest` leaves them out."""
    tombstones, rated, rejected, example = Tombstones(key=""), [], 0, None
    for batch in counted("Reading", batches):
        log.extend(batch)
        tombstones.bury(batch.removals)
        rated.append(np.full(len(batch), np.nan) if batch.ratings is None else batch.ratings)
        rejected += len(batch.rejected)
        example = example or next(iter(batch.rejected), None)
    if example:
        notify(f"Rows set aside: {rejected:,}, such as {example.position}: {example.reason}")
    ratings = np.concatenate(rated)
    data = Dataset(log.users, log.items, log.events(), None if np.isnan(ratings).all() else ratings)
    order = time_order(data.events, log.users, log.items)
    data = data.take(order[~tombstones.cover(data.events, log.users, log.items)[order]])
    if not len(data):
        raise InputError("Every event of the log was taken back, so there is nothing to score")
    return _distinct(data)


def _distinct(data: Dataset) -> Dataset:
    """Of an event that is there twice, the higher rating counts, whichever row came first."""
    repeats = np.logical_and.reduce([column[1:] == column[:-1] for column in data.events])
    starts = np.append(True, ~repeats).nonzero()[0]
    ratings = None if data.ratings is None else np.fmax.reduceat(data.ratings, starts)
    return Dataset(data.users, data.items, data.events.take(starts), ratings)
