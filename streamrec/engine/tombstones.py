"""What was taken back, remembered without the ids, so that a replay does not bring it back.

A tombstone is a code and a cut-off. The code is a key with the keyed hashes of a user, an item or
both, so it means the same in any namespace, and after Redis has lost the key.
"""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from streamrec.events.batch import Removal
from streamrec.models.ties import id_hashes

if TYPE_CHECKING:
    from streamrec.engine.ids import Ids
    from streamrec.engine.log import Events

_NEVER = np.iinfo(np.int64).min


def tombstone_code(key: str, user: str | None, item: str | None) -> str:
    """The code for a user, an item or a pair. `key` is in hexadecimal."""
    seals = [
        0 if name is None else int(id_hashes([name], role, bytes.fromhex(key))[0])
        for role, name in (("user", user), ("item", item))
    ]
    return f"{key}:{seals[0]:x}:{seals[1]:x}"


def names_a_user_alone(code: str) -> bool:
    return _parse(code)[2] == 0


def names_a_pair(code: str) -> bool:
    """Raises ValueError for text that is no code."""
    return all(_parse(code)[1:])


def _parse(code: str) -> tuple[bytes, int, int]:
    key, user, item = code.split(":")
    return bytes.fromhex(key), int(user, 16), int(item, 16)


class _KeyedCutoffs:
    """The cut-offs under one key, sorted by the XOR of their two hashes."""

    def __init__(self, key: bytes) -> None:
        self._key = key
        # A last entry that no search can pass spares the bounds checks.
        self._seals = np.array([2**64 - 1], np.uint64)
        self._cutoffs = np.array([_NEVER])
        self._sealed: dict[str, tuple[Ids, int, NDArray[np.uint64]]] = {}

    def add(self, cutoffs: Mapping[int, int]) -> None:
        seals = np.array(sorted(cutoffs), np.uint64)
        # A later cut-off for a known seal goes in front of the old one, where searches stop.
        places = self._seals.searchsorted(seals)
        self._seals = np.insert(self._seals, places, seals)
        self._cutoffs = np.insert(self._cutoffs, places, [cutoffs[s] for s in seals.tolist()])

    def cutoffs(self, seals: NDArray[np.uint64]) -> NDArray[np.int64]:
        places = self._seals.searchsorted(seals)
        return np.where(self._seals[places] == seals, self._cutoffs[places], _NEVER)

    def seal(self, names: Sequence[str], role: str) -> NDArray[np.uint64]:
        return id_hashes(names, role, self._key)

    def seals_of(self, ids: "Ids") -> NDArray[np.uint64]:
        """The keyed hash for each number. Only new ids are hashed."""
        source, known, seals = self._sealed.get(ids.role, (None, 0, self._seals))
        if source is not ids:
            known, seals = 0, seals[:0]
        count = len(ids.names)
        if known < count:
            if len(seals) < count:
                seals = np.resize(seals, count + count // 4)
            seals[known:count] = self.seal(ids.names[known:], ids.role)
            self._sealed[ids.role] = ids, count, seals
        return seals[:count]


class Tombstones:
    def __init__(self, key: str, cutoffs: Mapping[str, int] = {}) -> None:
        self.key = key
        self.cutoffs: dict[str, int] = {}
        self._by_key: dict[bytes, _KeyedCutoffs] = {}
        self.add(cutoffs)

    def add(self, cutoffs: Mapping[str, int]) -> dict[str, int]:
        """Takes in tombstones, and returns those that are new or reach further than before."""
        news = {c: until for c, until in cutoffs.items() if until > self.cutoffs.get(c, _NEVER)}
        self.cutoffs.update(news)
        grouped: dict[bytes, dict[int, int]] = {}
        for code, until in news.items():
            key, user, item = _parse(code)
            grouped.setdefault(key, {})[user ^ item] = until
        for key, seals in grouped.items():
            self._by_key.setdefault(key, _KeyedCutoffs(key)).add(seals)
        return news

    def bury(self, removals: Sequence[Removal]) -> dict[str, int]:
        """Like `add`, for removals that still have their ids."""
        cutoffs: dict[str, int] = {}
        for user, item, until in removals:
            code = tombstone_code(self.key, user, item)
            cutoffs[code] = max(until, cutoffs.get(code, until))
        return self.add(cutoffs)

    def cover(self, events: "Events", users: "Ids", items: "Ids") -> NDArray[np.bool_]:
        """Which of the events were taken back."""
        covered = np.zeros(len(events.times), np.bool_)
        for keyed in self._by_key.values():
            user, item = keyed.seals_of(users)[events.users], keyed.seals_of(items)[events.items]
            for seals in (user, item, user ^ item):
                covered |= events.times <= keyed.cutoffs(seals)
        return covered

    def named(self, codes: Mapping[str, int], users: "Ids", items: "Ids") -> tuple[Any, Any]:
        """The numbers of the users that `codes` name, and of the items named without a user."""
        named_users = np.zeros(len(users.names), np.bool_)
        named_items = np.zeros(len(items.names), np.bool_)
        parsed = list(map(_parse, codes))
        for key, keyed in self._by_key.items():
            of_users = [user for its_key, user, _ in parsed if its_key == key and user]
            of_items = [item for its_key, user, item in parsed if its_key == key and not user]
            named_users |= np.isin(keyed.seals_of(users), np.array(of_users, np.uint64))
            named_items |= np.isin(keyed.seals_of(items), np.array(of_items, np.uint64))
        return named_users.nonzero()[0], named_items.nonzero()[0]

    def forgot_any(self, names: Sequence[str]) -> bool:
        """Whether one of `names` is a user who was forgotten."""
        return any(
            (keyed.cutoffs(keyed.seal(names, "user")) > _NEVER).any()
            for keyed in self._by_key.values()
        )
