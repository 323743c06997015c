"""The rows that `blend` reads for one visitor, and what each weighs in each personal signal."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from streamrec.events.batch import SECOND
from streamrec.models.rows import ENTRY, Array, Row, Scores, sizes_of, unpacked
from streamrec.models.signals import ROW_SIGNALS, USER_SIGNALS
from streamrec.models.state import ITEM_KINDS, USER_KINDS, Kind, State, Visitor
from streamrec.models.weights import situation

# Looking further back than this only costs time.
NEWEST = 12
NEIGHBOUR_SIGNALS = 3  # the first of ROW_SIGNALS
PERSONAL = len(ROW_SIGNALS) + len(USER_SIGNALS)
SIBLINGS = ROW_SIGNALS.index("siblings")
_COMMON = ROW_SIGNALS.index("next_common")
_BURSTS = slice(ROW_SIGNALS.index("next_burst"), SIBLINGS)
# In a burst, an item weighs half if it is this much older than her newest.
_BURST = 30.0 * SECOND
TINY = 1e-200
_NO_ENTRY = bytes(ENTRY.itemsize)


class Stack(NamedTuple):
    """A visitor's rows back to back. By signal, `profiles` weigh them, and `totals` sum that."""

    entries: Scores
    sizes: Array
    profiles: Array
    totals: Array
    situation: int

    def siblings(self) -> tuple[slice, Array]:
        """Where the entries of the sibling rows are, and what each adds to that signal."""
        own = len(self.sizes) - len(USER_KINDS)
        rows = slice(own - own // len(ITEM_KINDS), own)
        amounts = self.profiles[SIBLINGS, rows].repeat(self.sizes[rows])
        end = len(self.entries.items) - sum(self.sizes[own:].tolist())
        places = slice(end - len(amounts), end)
        amounts *= self.entries.values[places]
        return places, amounts


def stack_of(state: State, visitor: Visitor) -> Stack:
    newest, onward = visitor.newest(NEWEST), state.settings.next
    rows = rows_of(state, visitor, newest.tolist())
    by_length = _profiles(state.settings.recent.decay, onward.decay, onward.steps)
    profiles = by_length[len(newest)].copy()
    sizes, users = sizes_of(rows), state.popularity(newest)
    if len(newest):
        by_kind = profiles[:, : -len(USER_KINDS)].reshape(PERSONAL, -1, len(newest))
        by_kind[_COMMON] *= (users + 2) ** 0.7
        times = visitor.times[: -NEWEST - 1 : -1]
        by_kind[_BURSTS] /= abs(times - times[0]) + _BURST
    # The padding gives empty rows at the end a place to start.
    items, weights = unpacked(b"".join([*rows, _NO_ENTRY]))
    totals = np.add.reduceat(weights, np.add.accumulate(sizes) - sizes) * np.sign(sizes)
    return Stack(
        Scores(items[:-1], weights[:-1]),
        sizes,
        profiles,
        profiles.dot(totals) + TINY,
        situation(visitor, int(users[0]) if len(users) else 0),
    )


def rows_of(state: State, visitor: Visitor, newest: list[int]) -> list[Row]:
    return [*state.item_rows(newest), *visitor.own_rows]


@lru_cache(16)
def _profiles(recent: float, onward: float, steps: int) -> list[Array]:
    """By the number of her newest items: what each of her rows weighs in each personal signal."""
    signals = (
        *((Kind.NEIGHBOURS, decay, NEWEST) for decay in (1.0, recent, 0.4)),
        *((Kind.FORWARD, decay, steps) for decay in (onward, 0.3)),
        *((Kind.BACKWARD, decay, steps) for decay in (onward, 0.3)),
        *((Kind.TOGETHER, decay, steps) for decay in (0.9, 0.4)),
        (Kind.FORWARD, 0.9, steps),
        *((kind, 1.0, steps) for kind in (Kind.FORWARD, Kind.TOGETHER)),
        (Kind.SIBLINGS, 0.85, NEWEST),
        *((kind, 1.0, 1) for kind in USER_KINDS),
    )
    profiles = []
    for length in range(NEWEST + 1):
        kinds = np.append(np.repeat(ITEM_KINDS, length), USER_KINDS)
        back = np.append(np.tile(np.arange(length), len(ITEM_KINDS)), [0] * len(USER_KINDS))
        by_signal = [(kinds == k) * (back < depth) * decay**back for k, decay, depth in signals]
        profiles.append(np.array(by_signal))
        profiles[-1][_BURSTS] *= _BURST
    return profiles
