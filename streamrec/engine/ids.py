"""Text ids and the numbers that stand for them."""

from collections.abc import Iterable, Sequence

import numpy as np

from streamrec.engine.jit import Array, grown
from streamrec.models.ties import id_hashes

# No valid id is empty, so this can mark the number of one that is gone.
GONE = ""


class Ids(dict[str, int]):
    """The number of each id. Numbers count up from 0, and none is given out twice."""

    def __init__(self, role: str, names: Iterable[str] = ()) -> None:
        self.role = role
        self.names = list(names)
        self.order_matters = True  # whether ids that sort together may count as related
        super().__init__((name, n) for n, name in enumerate(self.names) if name != GONE)
        self._hashes, self._hashed = np.zeros(0, np.uint64), 0

    @property
    def hashes(self) -> Array:
        """The hash for each number, worked out when it is first needed."""
        known, count = self._hashed, len(self.names)
        if known < count:
            self._hashes, self._hashed = grown(self._hashes, count), count
            self._hashes[known:count] = id_hashes(self.names[known:], self.role)
        return self._hashes

    def __missing__(self, name: str) -> int:
        number = self[name] = len(self.names)
        self.names.append(name)
        return number

    def intern(self, names: Sequence[str]) -> Array:
        """The numbers of `names`; new ones get the next free numbers."""
        return np.fromiter(map(self.__getitem__, names), np.int64, len(names))

    def release(self, numbers: Array) -> dict[int, str]:
        """Forgets these ids, and returns the names that they had."""
        released = {n: self.names[n] for n in numbers.tolist() if self.names[n] != GONE}
        for number, name in released.items():
            del self[name]
            self.names[number] = GONE
        return released

    def names_of(self, numbers: Array) -> list[str]:
        return list(map(self.names.__getitem__, numbers.tolist()))
