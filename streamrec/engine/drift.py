"""Which derived rows are out of date, and in which order to refresh them."""

import time
from collections.abc import Callable

import numpy as np

from streamrec.engine.jit import Array, grown
from streamrec.models.rows import distinct

# A row that has moved by this share of itself goes ahead of the sweep.
_URGENT = 0.05
_URGENT_SHARE = 1 / 3
_MOST_AT_ONCE = 2048
# Those that have waited longest beyond this many are left to the sweep.
_MOST_URGENT = 16_384


class Drift:
    """A change of the facts moves many rows a little, and a few rows a lot.

    Those few come first. The rest of the time goes to a sweep over all stale rows, so that none
    waits for longer than one round.
    """

    def __init__(self, sweep_key: Callable[[Array], Array] | None = None) -> None:
        """Rounds go by rising `sweep_key`; without one, the row that is stalest comes first."""
        # By the wall clock; infinite for a row that is right.
        self._since: Array = np.zeros(0)
        self._moved = np.zeros(0, np.float32)
        self._sweep_key = sweep_key or (lambda rows: self._since[rows])
        self._round = np.zeros(0, np.int64)
        self._round_began = 0.0
        self._size = self.stale_count = 0
        # The rows that may be right, so that outdating all takes no pass over all.
        self._fresh: list[Array] = []
        self._oldest: float | None = None
        self._urgent: list[Array] = [np.zeros(0, np.int64)]

    def grow(self, size: int) -> None:
        """New rows are stale: after a load, the store may hold anything for them."""
        self._since = grown(self._since, size, np.inf)
        self._moved = grown(self._moved, size)
        if size > self._size:
            self._outdate(np.arange(self._size, size))
            self._size = size

    def outdate_all(self) -> None:
        if self._fresh:
            self._outdate(np.concatenate(self._fresh))
            self._fresh.clear()

    def move(self, rows: Array, shares: Array) -> None:
        """Outdates rows that have each moved by that share of themselves."""
        self._outdate(rows)
        np.add.at(self._moved, rows, shares.astype(np.float32))
        self._urgent.append(rows[self._moved[rows] > _URGENT])
        if len(self._urgent) > 100:
            self._urgent_rows()

    def refreshed(self, rows: Array) -> None:
        self.stale_count -= int(np.count_nonzero(self._since[rows] < np.inf))
        if self._since[rows].min(initial=np.inf) == self._oldest:
            self._oldest = None
        self._since[rows] = np.inf
        self._moved[rows] = 0
        self._fresh.append(rows)
        if len(self._fresh) > 1000:
            self._fresh = [np.unique(np.concatenate(self._fresh))]

    def in_sweep_order(self) -> Array:
        stale = (self._since < np.inf).nonzero()[0]
        return stale[self._sweep_key(stale).argsort(kind="stable")]

    def stale_since(self) -> float:
        """When the stalest row went out of date."""
        if self._oldest is None:
            self._oldest = float(self._since.min())
        return self._oldest

    def take(self, budget: float, cost: Callable[[Array], Array]) -> Array:
        """The rows to refresh next: at least one, and more while their cost is within budget."""
        urgent = self._urgent_rows()
        if len(urgent) > _MOST_AT_ONCE:
            urgent = urgent[self._moved[urgent].argpartition(-_MOST_AT_ONCE)[-_MOST_AT_ONCE:]]
        urgent = urgent[self._moved[urgent].argsort()[::-1]]
        urgent = urgent[: cost(urgent).cumsum().searchsorted(budget * _URGENT_SHARE) + 1]
        if not len(self._round):
            self._round = self.in_sweep_order()
            self._round_began = float(self._since[self._round].max(initial=0))
        ahead = self._round[:_MOST_AT_ONCE]
        # A row that has gone ahead of this round waits for the next.
        stale = self._since[ahead] <= self._round_began
        count = (cost(ahead) * stale).cumsum().searchsorted(budget - cost(urgent).sum()) + 1
        self._round = self._round[min(count, len(ahead)) :]
        return np.union1d(urgent, ahead[:count][stale[:count]])

    def _urgent_rows(self) -> Array:
        listed = distinct(np.concatenate(self._urgent), len(self._since))[0]
        self._urgent = [listed[self._moved[listed] > _URGENT][-_MOST_URGENT:]]
        return self._urgent[0]

    def _outdate(self, rows: Array) -> None:
        rows = distinct(rows[self._since[rows] == np.inf], len(self._since))[0]
        self._since[rows] = time.time()
        self.stale_count += len(rows)
