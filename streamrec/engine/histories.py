"""From a user's events to her history and her window.

Her history is her distinct items by last time. Her window is the newest `max_history` of those,
by first time; it is what timelines and counts hold of her.
"""

from typing import NamedTuple

import numpy as np

from streamrec.engine.jit import Array, kernel, scratch
from streamrec.engine.ragged import Ragged
from streamrec.engine.table import Rows, Table

_INSIDE, _OUTSIDE = 1, 2


class WindowChange(NamedTuple):
    """The entries that some users' windows kept, gained and lost. All three have the same rows."""

    kept: Ragged
    gained: Ragged
    lost: Ragged


@kernel
def _fill(events: Rows, cap: int, histories: Ragged, windows: Ragged, marks: Array) -> None:
    """Writes the history (with last times) and the window (with first times) of each user."""
    end = inside = 0
    for n, user in enumerate(histories.rows):
        first, stop = events.start[user], events.start[user] + events.size[user]
        count = 0
        for at in range(first, stop):
            count += marks[events.keys[at]] == 0
            marks[events.keys[at]] = -1
        end += count
        newer = 0
        for at in range(stop - 1, first - 1, -1):
            item = events.keys[at]
            if marks[item] < 0:
                newer += 1
                marks[item] = _INSIDE if cap == 0 or newer <= cap else _OUTSIDE
                histories.keys[end - newer] = item
                histories.values[end - newer] = events.values[at]
        for at in range(first, stop):
            item = events.keys[at]
            if marks[item] == _INSIDE:
                windows.keys[inside] = item
                windows.values[inside] = events.values[at]
                inside += 1
            marks[item] = 0
        histories.offsets[n + 1] = end
        windows.offsets[n + 1] = inside


@kernel
def _match(old: Ragged, new: Ragged, stayed: Array, known: Array, places: Array) -> None:
    """Marks the entries that a user's old and new window share, in both."""
    for n in range(len(old.rows)):
        for at in range(old.offsets[n], old.offsets[n + 1]):
            places[old.keys[at]] = at + 1
        for at in range(new.offsets[n], new.offsets[n + 1]):
            before = places[new.keys[at]] - 1
            if before >= 0 and old.values[before] == new.values[at]:
                stayed[before] = known[at] = True
        for at in range(old.offsets[n], old.offsets[n + 1]):
            places[old.keys[at]] = 0


def histories_and_windows(
    events: Table, users: Array, cap: int, item_count: int
) -> tuple[Ragged, Ragged]:
    most = int(events.size[users].sum())
    histories, windows = (Ragged.empty(users, most, np.int64) for _ in range(2))
    _fill(events.view, cap, histories, windows, scratch("marks", item_count, np.int8))
    return histories.trimmed(), windows.trimmed()


def window_change(old: Ragged, new: Ragged, item_count: int) -> WindowChange:
    stayed, known = np.zeros(len(old.keys), np.bool_), np.zeros(len(new.keys), np.bool_)
    _match(old, new, stayed, known, scratch("places", item_count, np.int64))
    return WindowChange(new.where(known), new.where(~known), old.where(~stayed))
