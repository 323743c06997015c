"""What the models read, wherever it is held, and the arithmetic that they share."""

import threading
from collections.abc import Callable, Sequence
from enum import IntEnum
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from streamrec.models.settings import ModelSettings
from streamrec.models.weights import Weights

Array = NDArray[Any]

# Readers go through every item's popularity only for a list that this many cannot fill.
POPULAR_KEPT = 1500


class Kind(IntEnum):
    """The kinds of derived row. The values are part of the stored format."""

    NEIGHBOURS = 0  # by item
    FORWARD = 1  # by item
    BACKWARD = 2  # by item
    CHART = 3  # by place in CHARTS
    DECAY = 4  # by user
    TOGETHER = 5  # by item


# These are computed and stored together.
TRANSITION_KINDS = Kind.FORWARD, Kind.BACKWARD, Kind.TOGETHER
ITEM_KINDS = Kind.NEIGHBOURS, *TRANSITION_KINDS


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
    idle: int = 0  # from her last event to the stream's now

    def newest(self, count: int) -> Array:
        """Her newest items, newest first. A count of 0 takes them all."""
        return self.history[-count:][::-1]


class Stack(NamedTuple):
    """Rows back to back, with the size and the total of each."""

    items: Array
    weights: Array
    sizes: Array
    totals: Array


def stacked(rows: Sequence[Row]) -> Stack:
    items, weights, totals = zip(NO_ROW, *rows, strict=True)
    sizes = np.fromiter(map(len, items), np.intp, len(items))
    return Stack(np.concatenate(items), np.concatenate(weights), sizes[1:], np.array(totals[1:]))


class State(Protocol):
    """Derived state, from Redis or straight from the engine."""

    settings: ModelSettings
    user_count: int
    size: int  # item numbers are below this
    mixer: Any = None  # kept here by `blend`

    def rows(self, kind: Kind, numbers: Array) -> list[Row]: ...

    def stack(self, wanted: Sequence[tuple[Kind, Array]]) -> Stack:
        return stacked([row for kind, numbers in wanted for row in self.rows(kind, numbers)])

    def weights(self) -> Weights:
        """Blend's weights. The same object for as long as they stay the same."""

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
    if is_dense(size, len(items)):
        return Scores(np.arange(size), np.bincount(items, weights, size))
    items, places = distinct(items, size)
    return Scores(items, np.bincount(places, weights).astype(np.float64, copy=False))


def is_dense(size: int, entries: int) -> bool:
    """Whether an array of all items is quicker than a list of those that occur."""
    return 0 < size <= 4 * entries


def distinct(items: Array, size: int) -> tuple[Array, Array]:
    """As `np.unique` with the inverse, but in the order of last occurrence, and without sorting."""
    if len(_scratch.places) < size:
        _scratch.places = np.empty(2 * size, np.intp)
    places, order = _scratch.places, np.arange(len(items))
    # Where an item is assigned to several times, NumPy keeps the last.
    places[items] = order
    found = items[places[items] == order]
    places[found] = order[: len(found)]
    return found, places[items]


def best_first(items: Array, values: Array, n: int, ties: Callable[[Array], Array]) -> Array:
    """The places of the n highest values above 0, best first."""
    cut = np.partition(values, -n)[-n] if len(values) > n else 0
    places = (values >= cut if cut > 0 else values > 0).nonzero()[0]
    return places[np.lexsort((ties(items[places]), -values[places]))[:n]]
