"""A stored count row: cells as they were appended, after a compressed base if it has one."""

import numpy as np
import zstandard

from streamrec.errors import Damaged
from streamrec.store.codec import CELL

# Every zstd frame starts so. As a cell it would name an item beyond `MOST_ITEMS`.
_MAGIC = b"\x28\xb5\x2f\xfd"
_WORTH_PACKING = 1024


def packed(rows: list[bytes]) -> list[bytes]:
    """About a byte for each cell: sorted, as differences, with bytes of like weight together."""
    compress = zstandard.ZstdCompressor(level=1).compress
    return [compress(_planes(row)) if len(row) >= _WORTH_PACKING else row for row in rows]


def unpacked(values: list[bytes | None]) -> list[bytes]:
    """The plain cells of stored rows."""
    decompressor = zstandard.ZstdDecompressor()
    return [
        _unpack(value, decompressor) if value and value.startswith(_MAGIC) else value or b""
        for value in values
    ]


def _planes(row: bytes) -> bytes:
    cells = np.sort(np.frombuffer(row, CELL))
    cells[1:] -= cells[:-1] & ~np.uint32(0xFF)
    return cells.view(np.uint8).reshape(-1, CELL.itemsize).T.tobytes()


def _unpack(value: bytes, decompressor: zstandard.ZstdDecompressor) -> bytes:
    frame = decompressor.decompressobj()
    try:
        planes = np.frombuffer(frame.decompress(value), np.uint8).reshape(CELL.itemsize, -1)
    except (zstandard.ZstdError, ValueError):
        raise Damaged("a row of counts cannot be read") from None
    cells = planes.T.copy().view(CELL).ravel()
    cells[1:] += (cells[:-1] & ~np.uint32(0xFF)).cumsum(dtype=CELL)
    return cells.tobytes() + frame.unused_data
