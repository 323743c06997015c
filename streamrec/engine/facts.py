"""The facts: a set of events, and the histories, timelines and counts that follow from it."""

from typing import NamedTuple

import numpy as np

from streamrec.engine.counts import Counts, count_changes
from streamrec.engine.histories import WindowChange, histories_and_windows, window_change
from streamrec.engine.ids import Ids
from streamrec.engine.jit import Array, grown
from streamrec.engine.log import NO_EVENTS, Events, time_order
from streamrec.engine.ragged import Ragged, group
from streamrec.engine.table import Table
from streamrec.engine.timed import Sequences, TimedTable
from streamrec.models.shards import Shard

EARLIEST, LATEST = np.iinfo(np.int64).min, np.iinfo(np.int64).max


class FactChanges(NamedTuple):
    """What one update did."""

    added: Ragged  # events that were new, by user
    dropped: Ragged  # events that are gone, by user
    histories: Ragged  # the whole history of each user with an added or dropped event
    growth: Array  # how much longer each of those histories became
    former_windows: Ragged
    new_windows: Ragged
    windows: WindowChange
    joined: Ragged  # new timeline entries, by item
    left: Ragged  # former timeline entries, by item


class Facts:
    """Depends only on the set of events, never on their order or batching."""

    def __init__(self, users: Ids, items: Ids, max_history: int, shard: Shard) -> None:
        self.users, self.items = users, items
        self.max_history = max_history
        self.shard = shard
        self.events = TimedTable(users, items)
        self.windows = Table(np.int64)
        self.timelines = TimedTable(items, users)
        self.counts = Counts()
        self.history_sizes = np.zeros(0, np.int64)
        self.first_times = np.zeros(0, np.int64)
        self.last_times = np.zeros(0, np.int64)
        self.item_events = np.zeros(0, np.int64)
        self.owned_items = np.zeros(0, np.bool_)
        self.user_count = self.event_count = self.interactions = self.events_taken = 0
        self.now = EARLIEST
        self.version = 0
        self.grow()

    @property
    def item_numbers(self) -> int:
        return len(self.items.names)

    @property
    def user_numbers(self) -> int:
        return len(self.users.names)

    @property
    def sequences(self) -> Sequences:
        hashes = self.users.hashes, self.items.hashes
        return Sequences(self.timelines.view, self.windows.view, *hashes)

    def update(self, add: Events, drop: Events = NO_EVENTS) -> FactChanges:
        """Adds events in any order, repeats and all, and drops others that it has."""
        self.grow()
        dropped = _by_user(drop)
        self.events.remove(dropped)
        added = self.events.insert(_by_user(self._distinct_in_order(add)))
        users = np.union1d(added.rows[added.sizes > 0], dropped.rows)
        histories, windows = histories_and_windows(
            self.events, users, self.max_history, self.item_numbers
        )
        former = self.windows.get(users)
        change = window_change(former, windows, self.item_numbers)
        self.windows.put(windows)
        left, joined = self._by_item(change.lost), self._by_item(change.gained)
        self.timelines.remove(left)
        self.timelines.insert(joined)
        # A crawler leaves a trail of items without users, whose rows need no arithmetic.
        deserted = left.rows[self.timelines.size[left.rows] == 0]
        self.counts.clear(deserted)
        for cells in count_changes(change, self.owned_items, one_sided=False, but=deserted):
            self.counts.add(cells)
        growth = histories.sizes - self.history_sizes[users]
        changes = FactChanges(
            added, dropped, histories, growth, former, windows, change, joined, left
        )
        self._tally(changes)
        return changes

    def histories(self, users: Array) -> Ragged:
        """Each user's distinct items with their last times, oldest first."""
        return histories_and_windows(self.events, users, self.max_history, self.item_numbers)[0]

    def events_of(self, users: Array) -> Events:
        return Events.of_users(self.events.get(users))

    def popularity(self, items: Array | slice) -> Array:
        """The users in each item's timeline, or -1 for an item without events."""
        return np.where(self.item_events[items] > 0, self.timelines.size[items], -1)

    def grow(self) -> None:
        """Makes room for the ids that have been interned."""
        users, items = self.user_numbers, self.item_numbers
        self.events.grow(users)
        self.windows.grow(users)
        self.timelines.grow(items)
        self.counts.grow(items)
        self.history_sizes = grown(self.history_sizes, users)
        self.first_times = grown(self.first_times, users, LATEST)
        self.last_times = grown(self.last_times, users, EARLIEST)
        self.item_events = grown(self.item_events, items)
        if (known := len(self.owned_items)) < items:
            new = self.shard.owns(self.items.hashes[known:items])
            self.owned_items = np.concatenate([self.owned_items, new])

    def _distinct_in_order(self, events: Events) -> Events:
        events = events.take(time_order(events, self.users, self.items))
        repeated = np.logical_and.reduce([column[1:] == column[:-1] for column in events])
        return events.take(np.append(True, ~repeated)) if repeated.any() else events

    def _by_item(self, by_user: Ragged) -> Ragged:
        events = Events.of_users(by_user)
        events = events.take(time_order(events, self.users, self.items))
        return _grouped(events.items, events.users, events.times)

    def _tally(self, changes: FactChanges) -> None:
        users, sizes = changes.histories.rows, changes.histories.sizes
        before = self.history_sizes[users]
        self.history_sizes[users] = sizes
        self.version += bool(len(users))
        self.user_count += int(np.count_nonzero(sizes) - np.count_nonzero(before))
        self.interactions += int(changes.growth.sum())
        self.event_count += len(changes.added.keys) - len(changes.dropped.keys)
        self.events_taken += len(changes.added.keys)
        np.add.at(self.item_events, changes.added.keys, 1)
        np.subtract.at(self.item_events, changes.dropped.keys, 1)
        active, gone = users[sizes > 0], users[sizes == 0]
        starts = self.events.start[active]
        self.first_times[active] = self.events.values[starts]
        self.last_times[active] = self.events.values[starts + self.events.size[active] - 1]
        self.first_times[gone], self.last_times[gone] = LATEST, EARLIEST
        if len(changes.dropped.keys) and changes.dropped.values.max() == self.now:
            self.now = int(self.last_times.max())
        self.now = int(self.last_times[active].max(initial=self.now))


def _by_user(events: Events) -> Ragged:
    return _grouped(events.users, events.items, events.times)


def _grouped(owners: Array, keys: Array, times: Array) -> Ragged:
    rows, offsets, order = group(owners)
    return Ragged(rows, offsets, keys[order].astype(np.uint32), times[order])
