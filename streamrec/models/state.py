"""What the models read, wherever it is held, and the arithmetic that they share."""

import threading
from collections.abc import Callable, Sequence
from enum import IntEnum
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from streamrec.events.batch import DAY, HOUR
from streamrec.models.settings import ModelSettings

Array = NDArray[Any]

TIME_CONSTANTS = {
    "1h": HOUR,
    "6h": 6 * HOUR,
    "1d": DAY,
    "4d": 4 * DAY,
    "14d": 14 * DAY,
    "60d": 60 * DAY,
    "1y": 365 * DAY,
}
CHARTS = ("popular", *TIME_CONSTANTS)


class Kind(IntEnum):
    """The kinds of derived row. The values are part of the stored format."""

    NEIGHBOURS = 0  # by item
    FORWARD = 1  # by item
    BACKWARD = 2  # by item
    CHART = 3  # by place in CHARTS
    DECAY = 4  # by user


class Row(NamedTuple):
    """Distinct item numbers with positive weights, and the sum of those."""

    items: Array
    weights: Array
    total: float

    @staticmethod
    def of(items: Array, weights: Array) -> "Row":
        return Row(items, weights, float(np.add.reduce(weights)))


NO_ITEMS = np.zeros(0, np.intp)
NO_ROW = Row(NO_ITEMS, np.zeros(0), 0.0)


class Visitor(NamedTuple):
    """Whom a list is for: her distinct items by last time, oldest first, and her decay scores."""

    history: Array
    decay: Row = NO_ROW

    def newest(self, count: int) -> Array:
        """Her newest items, newest first. A count of 0 takes them all."""
        return self.history[-count:][::-1]


class State(Protocol):
    """Derived state, from Redis or straight from the engine."""

    settings: ModelSettings
    user_count: int
    size: int  # item numbers are below this

    def rows(self, kind: Kind, numbers: Array) -> list[Row]: ...

    def popularity(self, items: Array) -> Array:
        """The number of users of each item, or -1 if it has no events."""

    def ties(self, items: Array) -> Array:
        """Each item's rank among equal scores."""

    def sum_of(self, kind: Kind, numbers: Array, listed: Array) -> "Scores":
        """The sum of these rows. The `listed` items are in it even if no row has them."""
        rows = self.rows(kind, numbers)
        return sum_rows([*rows, Row(listed, np.zeros(len(listed)), 0.0)], self.size)


class Scores(NamedTuple):
    """Distinct items and their scores. The caller may change `values`; 0 means no opinion."""

    items: Array
    values: Array


class _Scratch(threading.local):
    places = NO_ITEMS


_scratch = _Scratch()


def sum_rows(rows: Sequence[Row], size: int, factors: Array | None = None) -> Scores:
    """The sum of the rows, each times its factor, in time that follows their length alone."""
    if not rows:
        return Scores(NO_ITEMS, np.zeros(0))
    row_items, row_weights, _ = zip(*rows, strict=True)
    items, weights = np.concatenate(row_items), np.concatenate(row_weights)
    if factors is not None:
        weights *= factors.repeat(list(map(len, row_items)))
    if size <= 4 * len(items):
        sums = np.bincount(items, weights, size)
        return Scores(np.arange(len(sums)), sums)
    # One of each item's places wins the assignment, and collects its weights.
    if len(_scratch.places) < size:
        _scratch.places = np.empty(2 * size, np.intp)
    places = np.arange(len(items))
    _scratch.places[items] = places
    winners = _scratch.places[items]
    distinct = (winners == places).nonzero()[0]
    return Scores(items[distinct], np.bincount(winners, weights)[distinct].astype(np.float64))


def best_first(items: Array, values: Array, n: int, ties: Callable[[Array], Array]) -> Array:
    """The places of the n highest values above 0, best first."""
    cut = np.partition(values, -n)[-n] if len(values) > n else 0
    places = (values >= cut if cut > 0 else values > 0).nonzero()[0]
    return places[np.lexsort((ties(items[places]), -values[places]))[:n]]
