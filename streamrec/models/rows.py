"""Rows of weighted items, and the arithmetic on them that the models share."""

import threading
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

# A row is distinct items with positive weights, packed as Redis holds them. Joining rows as bytes
# is several times faster than joining arrays.
Row = bytes
ENTRY = np.dtype([("item", "<u4"), ("weight", "<f4")])
NO_ITEMS = np.zeros(0, np.intp)
# Few enough that the arrays in between stay in the processor's cache.
_ROWS_AT_ONCE = 128


class Scores(NamedTuple):
    """Distinct items and their scores. The caller may change `values`; 0 means no opinion."""

    items: Array
    values: Array


def records(dtype: np.dtype, *columns: Array) -> Array:
    table = np.empty(len(columns[0]), dtype)
    for name, column in zip(dtype.names or (), columns, strict=True):
        table[name] = column
    return table


def unpacked(row: Row) -> Scores:
    table = np.frombuffer(row, ENTRY)
    return Scores(table["item"].astype(np.intp), table["weight"].astype(np.float64))


def sizes_of(rows: Sequence[Row]) -> Array:
    return np.fromiter(map(len, rows), np.intp, len(rows)) // ENTRY.itemsize


def sum_rows(
    rows: Sequence[Row], size: int, factors: Array | None = None, listed: Array = NO_ITEMS
) -> Scores:
    """The sum of the rows, each times its factor, in time that follows their length alone.

    The `listed` items are in it even if no row has them.
    """

    def joined(part: slice) -> Scores:
        items, weights = unpacked(b"".join(rows[part]))
        if factors is not None:
            weights *= factors[part].repeat(sizes_of(rows[part]))
        return Scores(items, weights)

    if not is_dense(size, sum(map(len, rows)) // ENTRY.itemsize):
        return sum_by_item(size, joined(slice(None)), Scores(listed, np.zeros(len(listed))))[0]
    sums = np.zeros(size)
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        np.add.at(sums, *joined(slice(start, start + _ROWS_AT_ONCE)))
    present = sums > 0
    present[listed] = True
    items = present.nonzero()[0]
    return Scores(items, sums[items])


def sum_by_item(size: int, entries: Scores, last: Scores) -> tuple[Scores, Array]:
    """One score for each item, and each entry's place. Those of `last` come last, in order."""
    items, places = distinct(np.concatenate([entries.items, last.items]), size)
    sums = np.bincount(places, np.concatenate([entries.values, last.values]))
    return Scores(items, sums.astype(np.float64, copy=False)), places


def is_dense(size: int, entries: int) -> bool:
    """Whether an array of all items is quicker than a list of those that occur."""
    return 0 < size <= 4 * entries


@lru_cache(4)
def all_items(size: int) -> Array:
    """Scores that have this very array as their items can be looked up by item number."""
    return np.arange(size)


class _Scratch(threading.local):
    places = NO_ITEMS


_scratch = _Scratch()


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
    places = (values >= cut if (cut := _floor(values, n)) > 0 else values > 0).nonzero()[0]
    return places[np.lexsort((ties(items[places]), -values[places]))[:n]]


def _floor(values: Array, n: int) -> float:
    """A value that at least n reach, and few more than that; 0 if there are too few."""
    groups = 8 * n
    if len(values) >= 8 * groups:
        # The best of each group stands in for it. A maximum is far cheaper than a partition.
        values = np.maximum.reduce(values[: len(values) // groups * groups].reshape(-1, groups))
    else:
        values = values.copy()
    if len(values) <= n:
        return 0
    values.partition(-n)
    return values[-n]
