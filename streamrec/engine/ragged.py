"""Rows of unequal length, back to back: what the engine's parts hand to each other."""

from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from streamrec.engine.jit import Array
from streamrec.models.rows import records


class Ragged(NamedTuple):
    """Row `rows[n]` has the keys and values from `offsets[n]` up to `offsets[n + 1]`."""

    rows: Array
    offsets: Array
    keys: Array
    values: Array

    @staticmethod
    def empty(rows: Array, entries: int, value_type: DTypeLike) -> "Ragged":
        """Room for a kernel to write up to that many entries, and their offsets."""
        offsets = np.zeros(len(rows) + 1, np.int64)
        return Ragged(rows, offsets, np.empty(entries, np.uint32), np.empty(entries, value_type))

    def trimmed(self) -> "Ragged":
        """Without the room that the kernel left unused."""
        end = self.offsets[-1]
        return Ragged(self.rows, self.offsets, self.keys[:end], self.values[:end])

    @property
    def sizes(self) -> Array:
        return self.offsets[1:] - self.offsets[:-1]

    def packed(self, record: np.dtype) -> list[bytes]:
        """Each row as records of a key and a value."""
        return split(records(record, self.keys, self.values), self.offsets)

    def owners(self) -> Array:
        """The row of each entry."""
        return self.rows.repeat(self.sizes)

    def where(self, chosen: Array) -> "Ragged":
        """The same rows with only the chosen entries."""
        if chosen.all():
            return self
        places = chosen.nonzero()[0]
        offsets = places.searchsorted(self.offsets)
        return Ragged(self.rows, offsets, self.keys[places], self.values[places])

    def select(self, chosen: Array) -> "Ragged":
        """Only the chosen rows."""
        sizes = self.sizes
        entries = chosen.repeat(sizes)
        offsets = offsets_of(sizes[chosen])
        return Ragged(self.rows[chosen], offsets, self.keys[entries], self.values[entries])


def split(table: Array, offsets: Array) -> list[bytes]:
    """One value for each stretch of records."""
    data, bounds = table.tobytes(), (offsets * table.itemsize).tolist()
    return list(map(data.__getitem__, map(slice, bounds, bounds[1:])))


def offsets_of(sizes: Array) -> Array:
    offsets = np.zeros(len(sizes) + 1, np.int64)
    sizes.cumsum(out=offsets[1:])
    return offsets


def group(owners: Array) -> tuple[Array, Array, Array]:
    """The distinct owners, their offsets, and the stable order that brings each one's together."""
    # Sorting owner and place as one integer is several times faster than a stable argsort.
    packed = owners.astype(np.int64) << 32 | np.arange(len(owners))
    packed.sort()
    ordered = packed >> 32
    edges = np.ones(len(owners) + 1, np.bool_)
    np.not_equal(ordered[1:], ordered[:-1], out=edges[1:-1])
    offsets = edges.nonzero()[0]
    return ordered[offsets[:-1]], offsets, packed & 0xFFFFFFFF


def batches(rows: Array, costs: Array, limit: float) -> list[Array]:
    """`rows` cut into consecutive parts that each cost about `limit`."""
    parts = costs.cumsum() // limit
    return np.split(rows, np.flatnonzero(parts[1:] != parts[:-1]) + 1) if len(rows) else []
