"""The writes that keep the stored co-occurrence counts exact.

A window of n items holds n² / 2 pairs. A short one adds a cell for each. A long one instead puts
its user on the list of each of its items, and a pair's count includes the users on both lists.
"""

from collections.abc import Callable, Iterator

import numpy as np

from streamrec.engine.counts import count_changes, fold
from streamrec.engine.facts import FactChanges, Facts
from streamrec.engine.histories import WindowChange, window_change
from streamrec.engine.jit import Array, grown
from streamrec.engine.ragged import Ragged, batches, group, split
from streamrec.engine.table import Rows
from streamrec.store import codec, count_rows
from streamrec.store.commit import BYTES_AT_ONCE, Commit
from streamrec.store.connection import Client, values_of
from streamrec.store.keys import GenerationKeys, numbered

SHORT_WINDOW = 32
# A row is compacted once it is twice what it needs to be, and this many bytes more.
_SLACK = 1024
# The counts of so few items are too small to be worth compressing.
_SMALL_CATALOGUE = 8000


def is_long(sizes: Array, short_window: int) -> Array:
    """With a `short_window` of 0, none is."""
    return sizes > short_window if short_window else np.zeros(len(sizes), np.bool_)


def long_users(facts: Facts, items: Array, short_window: int) -> Ragged:
    """The items' timelines, with only the users whose windows are long."""
    timelines = facts.timelines.get(items)
    return timelines.where(is_long(facts.windows.size[timelines.keys], short_window))


def short_cells(facts: Facts, short_window: int) -> Iterator[Ragged]:
    """The cells of all short windows, in parts."""
    sizes = facts.windows.size
    users = ((sizes > 0) & ~is_long(sizes, short_window)).nonzero()[0]
    none = Ragged.empty(users, 0, np.int64)
    change = WindowChange(none, facts.windows.get(users), none)
    return count_changes(change, facts.owned_items, one_sided=True)


class CountWrites:
    def __init__(
        self, client: Client, keys: GenerationKeys, facts: Facts, short_window: int
    ) -> None:
        self._client, self._keys, self._facts = client, keys, facts
        self._short_window = short_window
        # The length of each row once it has twice the cells that its last compaction left.
        self._doubled = np.zeros(0, np.int64)

    def update(
        self, commit: Commit, changes: FactChanges
    ) -> Callable[[list[int]], Iterator[Commit]]:
        """Adds one update to `commit`.

        Returns what makes, of the lengths that Redis answers with, the commits that compact rows.
        That reads nothing of the engine, which may have moved on by then.
        """
        facts, keys = self._facts, self._keys
        short, gained, lost = self._by_length(changes)
        # Leaving comes first: an entry whose first time changed has left and joined again.
        items = np.concatenate([lost.keys, gained.keys])
        users = np.concatenate([~lost.owners(), gained.owners()]).astype(codec.USER)
        remaining = facts.item_events[items] > 0
        items, offsets, order = group(items[remaining])
        commit.append(
            numbered(keys.long_users, items.tolist()), split(users[remaining][order], offsets)
        )
        counted, first = [items[:0]], len(commit.append_keys)
        for cells in count_changes(short, facts.owned_items, one_sided=True) if short else ():
            if len(changes.dropped.keys):
                cells = cells.select(facts.item_events[cells.rows] > 0)
            commit.append(numbered(keys.counts, cells.rows.tolist()), _encoded(cells))
            counted.append(cells.rows)
        items, size = np.concatenate(counted), facts.item_numbers
        return lambda lengths: self._compactions(items, np.array(lengths[first:], np.int64), size)

    def rewrite_lists(self, commit: Commit, items: Array) -> None:
        lists = long_users(self._facts, items, self._short_window)
        values = split(lists.keys.astype(codec.USER), lists.offsets)
        commit.set(numbered(self._keys.long_users, items.tolist()), values)

    def all_cells(self) -> Iterator[Commit]:
        self._doubled = np.zeros(self._facts.item_numbers, np.int64)
        for cells in short_cells(self._facts, self._short_window):
            yield self._rewrite(cells, self._facts.item_numbers)

    def _by_length(self, changes: FactChanges) -> tuple[WindowChange | None, Ragged, Ragged]:
        """The change of the short windows, and what the long ones gained and lost."""
        sides = changes.former_windows, changes.new_windows
        long = [is_long(side.sizes, self._short_window).repeat(side.sizes) for side in sides]
        if all(mask.all() for mask in long):
            return None, changes.windows.gained, changes.windows.lost
        if not any(mask.any() for mask in long):
            none = Ragged.empty(sides[0].rows, 0, np.int64)
            return changes.windows, none, none
        (old, new), (was, now), size = sides, long, self._facts.item_numbers
        _, gained, lost = window_change(old.where(was), new.where(now), size)
        return window_change(old.where(~was), new.where(~now), size), gained, lost

    def _compactions(self, items: Array, lengths: Array, item_numbers: int) -> Iterator[Commit]:
        self._doubled = grown(self._doubled, item_numbers)
        # There are no lengths if the commit's first reply was lost.
        bloated = (lengths > self._doubled[items[: len(lengths)]] + _SLACK).nonzero()[0]
        for part in batches(bloated, lengths[bloated], BYTES_AT_ONCE):
            yield self._compact(items[part], item_numbers)

    def _compact(self, items: Array, item_numbers: int) -> Commit:
        """The engine holds only the sums of pairs, so the cells are read back to be folded."""
        values = values_of(self._client, numbered(self._keys.counts, items.tolist()))
        cells, offsets = codec.join(count_rows.unpacked(values), codec.CELL)
        table = Rows(offsets[:-1], np.diff(offsets), *codec.decode_cells(cells))
        fold(table, np.arange(len(items)), item_numbers)
        return self._rewrite(table.get(np.arange(len(items)))._replace(rows=items), item_numbers)

    def _rewrite(self, cells: Ragged, item_numbers: int) -> Commit:
        commit, plain = Commit(), _encoded(cells)
        values = count_rows.packed(plain) if item_numbers > _SMALL_CATALOGUE else plain
        commit.set(numbered(self._keys.counts, cells.rows.tolist()), values)
        self._doubled[cells.rows] = np.add(list(map(len, values)), list(map(len, plain)))
        return commit


def _encoded(cells: Ragged) -> list[bytes]:
    return split(*codec.encode_cells(cells.keys, cells.values, cells.offsets))
