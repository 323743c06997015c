"""A table of rows that grow, in two flat arrays that kernels can read."""

from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from streamrec.engine.jit import Array, grown, kernel
from streamrec.engine.ragged import Ragged, offsets_of

_TOLERATED_HOLES = 1 << 22


class Rows(NamedTuple):
    """Row r has `size[r]` keys and values, from `start[r]` on."""

    start: Array
    size: Array
    keys: Array
    values: Array

    def get(self, rows: Array) -> Ragged:
        starts, sizes = self.start[rows], self.size[rows]
        offsets = offsets_of(sizes)
        keys, values = np.empty(offsets[-1], np.uint32), np.empty(offsets[-1], self.values.dtype)
        copy_runs(self.keys, starts, keys, offsets, sizes)
        copy_runs(self.values, starts, values, offsets, sizes)
        return Ragged(rows, offsets, keys, values)


@kernel
def copy_runs(source: Array, starts: Array, target: Array, places: Array, sizes: Array) -> None:
    """Copies each run of `source` to its place in `target`, or down within one array."""
    for run in range(len(sizes)):
        old = source[starts[run] : starts[run] + sizes[run]]
        new = target[places[run] : places[run] + sizes[run]]
        for n in range(len(old)):
            new[n] = old[n]


class Table:
    """A row that outgrows its room moves to the end; the holes are closed when they add up."""

    def __init__(self, value_type: DTypeLike) -> None:
        self.start = np.zeros(0, np.int64)
        self.size = np.zeros(0, np.int64)
        self.room = np.zeros(0, np.int64)
        self.keys = np.zeros(0, np.uint32)
        self.values = np.zeros(0, value_type)
        self.end = 0
        self._holes = 0

    @property
    def view(self) -> Rows:
        return Rows(self.start, self.size, self.keys, self.values)

    def grow(self, rows: int) -> None:
        self.start = grown(self.start, rows)
        self.size = grown(self.size, rows)
        self.room = grown(self.room, rows)

    def get(self, rows: Array) -> Ragged:
        return self.view.get(rows)

    def put(self, new: Ragged) -> None:
        self.size[new.rows] = 0
        self.append(new)

    def clear(self, rows: Array) -> None:
        """Gives up the room of these distinct rows."""
        self._holes += int(self.room[rows].sum())
        self.size[rows] = self.room[rows] = 0

    def append(self, new: Ragged) -> None:
        sizes = new.sizes
        self.reserve(new.rows, self.size[new.rows] + sizes)
        ends = self.start[new.rows] + self.size[new.rows]
        copy_runs(new.keys, new.offsets, self.keys, ends, sizes)
        copy_runs(new.values, new.offsets, self.values, ends, sizes)
        self.size[new.rows] += sizes

    def reserve(self, rows: Array, needed: Array) -> None:
        """Makes room for `needed` entries in each of `rows`."""
        short = needed > self.room[rows]
        if not short.any():
            return
        rows, needed = rows[short], needed[short]
        # A row that has had to grow is likelier to grow again than one that is just being filled.
        rooms = needed + needed // np.where(self.room[rows], 8, 16) + 4
        places = offsets_of(rooms)
        self._make_space(int(places[-1]))
        self._move(rows, places[:-1] + self.end)
        self._holes += int(self.room[rows].sum())
        self.room[rows] = rooms
        self.end += int(places[-1])

    def _make_space(self, entries: int) -> None:
        if self._holes > max(self.end // 8, min(self.end // 3, _TOLERATED_HOLES)):
            rows = self.start.argsort()
            places = offsets_of(self.room[rows])
            self._move(rows, places[:-1])
            self.end, self._holes = int(places[-1]), 0
        if self.end + entries > len(self.keys):
            self.keys = _roomier(self.keys[: self.end], self.end + entries)
            self.values = _roomier(self.values[: self.end], self.end + entries)

    def _move(self, rows: Array, places: Array) -> None:
        starts, sizes = self.start[rows], self.size[rows]
        copy_runs(self.keys, starts, self.keys, places, sizes)
        copy_runs(self.values, starts, self.values, places, sizes)
        self.start[rows] = places


def _roomier(used: Array, size: int) -> Array:
    """Room that is never touched costs no memory. A new array gets huge pages, and is several
    times faster to fill than one that is resized in place."""
    bits = size.bit_length()
    # Four times the size makes copies rare, but a system may refuse that much of a large array.
    larger = np.empty(1 << (bits + bits % 2 if bits < 28 else bits), used.dtype)
    larger[: len(used)] = used
    return larger
