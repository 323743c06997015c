"""Which derived rows are out of date, and in which order to refresh them."""

import time
from collections.abc import Callable

import numpy as np

from streamrec.engine.jit import Array, grown

# A row that has moved by this share of itself goes ahead of the sweep.
_URGENT = 0.05
_URGENT_SHARE = 1 / 3
_MOST_AT_ONCE = 4096


class Drift:
    """Any change of the facts moves every row a little, and a few rows a lot.

    Those few come first. The rest of the time goes to a sweep over all stale rows, so that none
    waits for longer than one round.
    """

    def __init__(self, sweep_key: Callable[[Array], Array] | None = None) -> None:
        """Rounds go by rising `sweep_key`; without one, the row refreshed longest ago is first."""
        self._sweep_key = sweep_key or (lambda rows: self._refreshed_at[rows])
        self._stale = np.zeros(0, np.bool_)
        self._moved = np.zeros(0, np.float32)
        self._refreshed_at: Array = np.zeros(0)
        self._round = np.zeros(0, np.int64)
        self._size = 0
        self._unsettled_at = 0.0
        self.stale_count = 0

    def outdate(self, size: int) -> None:
        """Marks all rows as stale; there are now `size` of them."""
        now = time.time()
        if not self.stale_count:
            self._unsettled_at = now
        self._stale = grown(self._stale, size)
        self._moved = grown(self._moved, size)
        self._refreshed_at = grown(self._refreshed_at, size)
        self._refreshed_at[self._size : size] = now
        self._stale[:size] = True
        self._size = self.stale_count = size

    def move(self, rows: Array, shares: Array) -> None:
        np.add.at(self._moved, rows, shares.astype(np.float32))

    def refreshed(self, rows: Array) -> None:
        self.stale_count -= int(np.count_nonzero(self._stale[rows]))
        self._stale[rows] = False
        self._moved[rows] = 0
        self._refreshed_at[rows] = time.time()

    def stale_rows(self) -> Array:
        return self._stale.nonzero()[0]

    def stale_since(self) -> float | None:
        """No row has been out of date since before this moment, by the wall clock."""
        if not self.stale_count:
            return None
        oldest = self._refreshed_at.min(where=self._stale, initial=np.inf)
        return max(float(oldest), self._unsettled_at)

    def take(self, budget: float, cost: Callable[[Array], Array]) -> Array:
        """The rows to refresh next: at least one, and more while their cost is within budget."""
        urgent = (self._moved > _URGENT).nonzero()[0]
        if len(urgent) > _MOST_AT_ONCE:
            urgent = urgent[self._moved[urgent].argpartition(-_MOST_AT_ONCE)[-_MOST_AT_ONCE:]]
        urgent = urgent[self._moved[urgent].argsort()[::-1]]
        urgent = urgent[: cost(urgent).cumsum().searchsorted(budget * _URGENT_SHARE) + 1]
        if not len(self._round):
            stale = self.stale_rows()
            self._round = stale[self._sweep_key(stale).argsort()]
        ahead = self._round[:_MOST_AT_ONCE]
        spent = (cost(ahead) * self._stale[ahead]).cumsum()
        ahead = ahead[: spent.searchsorted(budget - cost(urgent).sum()) + 1]
        self._round = self._round[len(ahead) :]
        return np.union1d(urgent, ahead[self._stale[ahead]])
