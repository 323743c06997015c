"""Co-occurrence counts, and what a change of windows adds to them.

A change is first written as runs ("add these items to that row"), which are then summed row by
row in a dense accumulator. No step visits pairs in random order.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from streamrec.engine.histories import WindowChange
from streamrec.engine.jit import Array, grown, helper, kernel, scratch
from streamrec.engine.parallel import in_parallel
from streamrec.engine.ragged import Ragged, batches, group, offsets_of
from streamrec.engine.table import Rows, Table
from streamrec.models.rows import NO_ITEMS

_CELLS_AT_ONCE = 1 << 21
# Room for changes to pile up in makes folds rarer. All rows together get about this much.
_SPARE_CELLS = 1 << 24


class Runs(NamedTuple):
    """Run n adds `signs[n]` to a row's cell for each of `items[starts[n]:ends[n]]`."""

    items: Array
    starts: Array
    ends: Array
    signs: Array


@helper
def _drain(sums: Array, touched: Array, keys: Array, values: Array, end: int) -> int:
    """Moves the touched sums that are not zero to `keys` and `values`, from `end` on."""
    for item in touched:
        if sums[item]:
            keys[end] = item
            values[end] = sums[item]
            sums[item] = 0
            end += 1
    return end


@kernel
def _sum_runs(runs: Runs, first: Array, last: Array, cells: Ragged, sums: Array) -> None:
    """Sums the runs from `first[n]` up to `last[n]` into row n of `cells`."""
    touched = np.empty(len(sums) + 1, np.uint32)
    for n in range(len(first)):
        listed = np.uint32(0)
        for run in range(first[n], last[n]):
            sign = runs.signs[run]
            items = runs.items[runs.starts[run] : runs.ends[run]]
            if listed + len(items) < len(sums):
                for item in items:
                    touched[listed] = item
                    listed += np.uint32(sums[item] == 0)
                    sums[item] += sign
            else:
                # The row is nearly dense: it is cheaper to look at every item afterwards.
                listed = np.uint32(len(sums))
                for item in items:
                    sums[item] += sign
        if listed == len(sums):
            for item in range(len(sums)):
                touched[item] = item
        # An item does not pair with itself.
        sums[cells.rows[n]] = 0
        touched_items = touched[:listed]
        cells.offsets[n + 1] = _drain(
            sums, touched_items, cells.keys, cells.values, cells.offsets[n]
        )


@kernel
def _fold(table: Rows, rows: Array, sums: Array) -> None:
    """Leaves each of the rows with one cell for each item whose cells do not sum to zero."""
    for row in rows:
        start = table.start[row]
        keys = table.keys[start : start + table.size[row]]
        values = table.values[start : start + table.size[row]]
        for at in range(len(keys)):
            sums[keys[at]] += values[at]
        table.size[row] = _drain(sums, keys, keys, values, np.int64(0))


def fold(table: Rows, rows: Array, item_count: int) -> None:
    _fold(table, rows, scratch("sums", item_count, np.int32))


def count_changes(
    change: WindowChange, owned: Array, *, one_sided: bool, but: Array = NO_ITEMS
) -> Iterator[Ragged]:
    """The cells to add, in parts of bounded size, for the pairs with an owned item.

    One-sided, a pair is in the row of one of its items only; else it is in both rows. The rows
    in `but` are left out.
    """
    rows, runs = _runs(change, one_sided)
    if not owned.all():
        runs = _owned_only(rows, runs, owned)
    filled = (runs.ends > runs.starts).nonzero()[0]
    if len(but):
        filled = filled[~np.isin(rows[filled], but)]
    rows, offsets, order = group(rows[filled])
    order = filled[order]
    runs = Runs(runs.items, runs.starts[order], runs.ends[order], runs.signs[order])
    lengths = offsets_of(runs.ends - runs.starts)
    most = np.minimum(lengths[offsets[1:]] - lengths[offsets[:-1]], len(owned))

    def summed(part: Array) -> Ragged:
        cells = Ragged.empty(rows[part], int(most[part].sum()), np.int32)
        sums = scratch("sums", len(owned), np.int32)
        _sum_runs(runs, offsets[part], offsets[part + 1], cells, sums)
        return cells.trimmed()

    return in_parallel(summed, batches(np.arange(len(rows)), most, _CELLS_AT_ONCE))


def _runs(change: WindowChange, one_sided: bool) -> tuple[Array, Runs]:
    """Each gained or lost item pairs with those kept, and with the others of its kind."""
    kept = change.kept
    terms = []
    base = len(kept.keys)
    for moved, sign in ((change.gained, 1), (change.lost, -1)):
        sizes, bounds = moved.sizes, moved.offsets + base
        starts, ends = _spread(bounds, sizes)
        terms.append((moved.keys, starts, np.arange(base, bounds[-1]) if one_sided else ends, sign))
        if len(kept.keys) and len(moved.keys):
            terms.append((moved.keys, *_spread(kept.offsets, sizes), sign))
            if not one_sided:
                terms.append((kept.keys, *_spread(bounds, kept.sizes), sign))
        base = bounds[-1]
    *columns, signs = zip(*terms, strict=True)
    rows, starts, ends = map(np.concatenate, columns)
    each_sign = np.array(signs, np.int32).repeat(list(map(len, columns[0])))
    items = np.concatenate([part.keys for part in change])
    return rows, Runs(items, starts, ends, each_sign)


def _spread(bounds: Array, sizes: Array) -> tuple[Array, Array]:
    return bounds[:-1].repeat(sizes), bounds[1:].repeat(sizes)


def _owned_only(rows: Array, runs: Runs, owned: Array) -> Runs:
    """Points the runs of other shards' rows at a copy of the items that has only the owned."""
    mine = owned[runs.items]
    copied = offsets_of(mine) + len(mine)
    whole = owned[rows]
    starts = np.where(whole, runs.starts, copied[runs.starts])
    ends = np.where(whole, runs.ends, copied[runs.ends])
    return Runs(np.concatenate([runs.items, runs.items[mine]]), starts, ends, runs.signs)


class Counts(Table):
    """Row i has a cell for each item that shares users with i. Changes pile up until a fold."""

    def __init__(self) -> None:
        super().__init__(np.int32)
        self._piled = np.zeros(0, np.bool_)

    def grow(self, rows: int) -> None:
        super().grow(rows)
        self._piled = grown(self._piled, rows)

    def add(self, cells: Ragged) -> None:
        rows, sizes = cells.rows, cells.sizes
        full = self.size[rows] + sizes > self.room[rows]
        if full.any():
            self.fold(rows[full])
            # A fold that frees little must lead to more room, or every change would cause one.
            folded = self.size[rows[full]]
            spare = np.maximum(
                folded // 16, np.minimum(folded // 2, _SPARE_CELLS // len(self.size))
            )
            self.reserve(rows[full], folded + sizes[full] + spare)
        self._piled[rows] = self.size[rows] > 0
        self.append(cells)

    def fold(self, rows: Array) -> None:
        """Makes these rows readable: one cell for each item."""
        piled = rows[self._piled[rows]]
        fold(self.view, piled, len(self.size))
        self._piled[piled] = False
