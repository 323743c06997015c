"""How values are encoded: arrays of little-endian records."""

import struct
from collections.abc import Sequence

import numpy as np

from streamrec.errors import Damaged
from streamrec.models.rows import Array

NUMBER = np.dtype("<u4")
# In events and histories the number is an item's; in a timeline a user's, or ~user if she left.
TIMED = np.dtype([("number", "<i4"), ("time", "<i8")])
USER = np.dtype("<i4")  # likewise ~user if she left
ITEM = np.dtype([("hash", "<u8"), ("users", "<i4")])
PAGE_SIZE = 256
_TWO_LENGTHS = struct.Struct("<II")

# A count cell is an item's number in 24 bits above a signed count in 8.
CELL = np.dtype("<u4")
MOST_ITEMS = 16_000_000
_LARGEST_COUNT = 127

# An entry of the change list is a version, then codes: a `Kind` or one of these, above a number.
PAGE, GONE_ITEM, WEIGHTS = 8, 9, 10
CODE_SHIFT = 28


def join(values: Sequence[bytes | None], dtype: np.dtype) -> tuple[Array, Array]:
    """The records of several values, and the offsets of each one's. A missing value has none."""
    present = [value or b"" for value in values]
    bounds = np.cumsum([0, *map(len, present)])
    if (bounds % dtype.itemsize).any():
        raise Damaged("a value has the wrong length")
    return np.frombuffer(b"".join(present), dtype), bounds // dtype.itemsize


def join_transitions(forward: bytes, backward: bytes, together: bytes) -> bytes:
    """An item's three rows as one value, since a key costs Redis more than its bytes do."""
    rows = forward + backward + together
    return rows and _TWO_LENGTHS.pack(len(forward), len(backward)) + rows


def split_transitions(value: bytes | None) -> tuple[bytes, bytes, bytes]:
    if not value:
        return b"", b"", b""
    start = _TWO_LENGTHS.size
    forward, backward = _TWO_LENGTHS.unpack_from(value.ljust(start))
    second, third = start + forward, start + forward + backward
    return value[start:second], value[second:third], value[third:]


def encode_cells(items: Array, counts: Array, offsets: Array) -> tuple[Array, Array]:
    """Cells and their offsets. A count that does not fit in one cell takes several."""
    cells, small = items << 8, counts.astype(np.int8)
    cells |= small.view(np.uint8)
    large = (small != counts).nonzero()[0]
    if not len(large):
        return cells.astype(CELL, copy=False), offsets
    signs = np.sign(counts[large])
    full, rest = np.divmod(np.abs(counts[large]), _LARGEST_COUNT)
    cells[large] = items[large] << 8 | (signs * rest).astype(np.uint8)
    extra = (items[large] << 8 | (signs * _LARGEST_COUNT).astype(np.uint8)).repeat(full)
    places = large.repeat(full)
    return np.insert(cells, places, extra).astype(CELL), offsets + places.searchsorted(offsets)


def decode_cells(cells: Array) -> tuple[Array, Array]:
    return cells >> 8, cells.astype(np.int8).astype(np.int32)


def timeline_members(value: bytes | None) -> Array:
    """The entries that stand: each user's last one, unless it says that she left."""
    entries = np.frombuffer(value or b"", TIMED)
    return entries[_standing(entries["number"])]


def list_members(value: bytes | None) -> Array:
    """The same for a list of users. Both come by rising number."""
    users = np.frombuffer(value or b"", USER)
    return users[_standing(users)]


def _standing(users: Array) -> Array:
    last = len(users) - 1 - np.unique(np.maximum(users, ~users)[::-1], return_index=True)[1]
    return last[users[last] >= 0]
