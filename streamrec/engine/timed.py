"""Tables whose rows are in time order: a user's items, or an item's users."""

from typing import NamedTuple

import numpy as np

from streamrec.engine.ids import Ids
from streamrec.engine.jit import Array, helper, kernel, pair_hash
from streamrec.engine.ragged import Ragged
from streamrec.engine.table import Rows, Table

_DROPPED = np.uint32(0xFFFFFFFF)
_SCANNED = 256


class Sequences(NamedTuple):
    """Who had each item, and what each user had, with the hashes that break ties."""

    timelines: Rows
    windows: Rows
    user_hashes: Array
    item_hashes: Array


@helper
def _place_of(table: Rows, row: int, key: int, time: int, row_hash: int, hashes: Array) -> int:
    """Where in the table's arrays the entry is, or would go: by time, then by the pair's hash."""
    tie = pair_hash(row_hash, hashes[key])
    low = table.start[row]
    high = low + table.size[row]
    while low < high:
        middle = (low + high) >> 1
        found = table.values[middle]
        if found < time or (
            found == time and pair_hash(row_hash, hashes[table.keys[middle]]) < tie
        ):
            low = middle + 1
        else:
            high = middle
    return low


@helper
def place_in(table: Rows, row: int, key: int, time: int) -> int:
    """Where in the table's arrays an entry is, in a row that has its key just once.

    A scan of the keys takes vectors, and beats the last steps of a search, which wait for memory.
    """
    low = table.start[row]
    high = low + table.size[row]
    while high - low > _SCANNED:
        middle = (low + high) >> 1
        if table.values[middle] == time:
            break
        if table.values[middle] < time:
            low = middle + 1
        else:
            high = middle
    keys, found = table.keys[low:high], np.uint32(0)
    for at in range(len(keys)):
        found = np.uint32(found | (np.uint32(at) if keys[at] == key else np.uint32(0)))
    return low + found


@kernel
def _locate(table: Rows, entries: Ragged, row_hashes: Array, key_hashes: Array) -> tuple:
    """Each entry's place within its row, and whether the table has it there."""
    places = np.empty(len(entries.keys), np.int64)
    present = np.empty(len(entries.keys), np.bool_)
    for n, row in enumerate(entries.rows):
        for at in range(entries.offsets[n], entries.offsets[n + 1]):
            key, time = entries.keys[at], entries.values[at]
            place = _place_of(table, row, key, time, row_hashes[row], key_hashes)
            places[at] = place - table.start[row]
            present[at] = (
                places[at] < table.size[row]
                and table.keys[place] == key
                and table.values[place] == time
            )
    return places, present


@kernel
def _insert(table: Rows, entries: Ragged, places: Array) -> None:
    """Puts ordered entries at their places, moving only what lies behind them."""
    for n, row in enumerate(entries.rows):
        first, start = entries.offsets[n], table.start[row]
        unmoved = start + table.size[row]
        for at in range(entries.offsets[n + 1] - 1, first - 1, -1):
            shift, place = at - first + 1, start + places[at]
            for old in range(unmoved - 1, place - 1, -1):
                table.keys[old + shift] = table.keys[old]
                table.values[old + shift] = table.values[old]
            table.keys[place + shift - 1] = entries.keys[at]
            table.values[place + shift - 1] = entries.values[at]
            unmoved = place
        table.size[row] += entries.offsets[n + 1] - first


@kernel
def _remove(table: Rows, entries: Ragged, places: Array) -> None:
    """Drops the entries at these places, and closes the gaps."""
    for n, row in enumerate(entries.rows):
        start = table.start[row]
        end = kept = start + table.size[row]
        for at in range(entries.offsets[n], entries.offsets[n + 1]):
            table.keys[start + places[at]] = _DROPPED
            kept = min(kept, start + places[at])
        for old in range(kept, end):
            if table.keys[old] != _DROPPED:
                table.keys[kept] = table.keys[old]
                table.values[kept] = table.values[old]
                kept += 1
        table.size[row] = kept - start


class TimedTable(Table):
    """Each row is a set of (key, time) entries, in the order of `time_order`."""

    def __init__(self, row_ids: Ids, key_ids: Ids) -> None:
        super().__init__(np.int64)
        self._row_ids, self._key_ids = row_ids, key_ids

    def insert(self, entries: Ragged) -> Ragged:
        """Adds distinct, ordered entries, and returns those that were not there yet."""
        places, present = self._locate(entries)
        if present.any():
            entries, places = entries.where(~present), places[~present]
        self.reserve(entries.rows, self.size[entries.rows] + entries.sizes)
        _insert(self.view, entries, places)
        return entries

    def remove(self, entries: Ragged) -> None:
        """Drops entries, all of which the table has."""
        _remove(self.view, entries, self._locate(entries)[0])

    def _locate(self, entries: Ragged) -> tuple[Array, Array]:
        return _locate(self.view, entries, self._row_ids.hashes, self._key_ids.hashes)
