"""The offline protocols: which interactions are held out, and what each one is worth."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from streamrec.engine.ragged import offsets_of
from streamrec.errors import InputError, SettingsError
from streamrec.evaluation.data import Dataset
from streamrec.evaluation.metrics import Truth
from streamrec.models.rows import Array
from streamrec.models.ties import id_hashes, pair_hash
from streamrec.serving.results import iso_time

SPLITS = ("random", "leave-one-out", "leave-last-out", "time")
# TimePop's paper tests the users with at least this many ratings on each side of the timestamp.
_BEFORE, _AFTER = 15, 5
_LARGEST_EXPONENT = 100


class Parts(NamedTuple):
    train: Dataset
    test: Dataset
    description: str


@dataclass(frozen=True)
class Split:
    """`holdout` is each user's share in a random split, and `at` the moment of a time split."""

    kind: str = "random"
    holdout: float = 0.2
    seed: int = 0
    at: int | None = None

    def __post_init__(self) -> None:
        if self.kind not in SPLITS:
            raise SettingsError(f"There is no split {self.kind!r}: choose from {', '.join(SPLITS)}")
        if not 1e-6 <= self.holdout < 1:
            raise SettingsError(f"The holdout must be between 0 and 1, not {self.holdout}")
        if self.at is not None and self.kind != "time":
            raise SettingsError(f"--at is for the time split, not for {self.kind}")

    def of(self, data: Dataset) -> Parts:
        """No result depends on the order of the rows. A held-out pair takes its repeats along."""
        if self.kind == "time":
            return self._by_time(data)
        firsts = data.take(data.is_first)
        users, items, _ = firsts.events
        salt = id_hashes([str(self.seed)], "seed")[0]
        keys = pair_hash(data.users.hashes[users] + salt, data.items.hashes[items])
        counts = np.bincount(users)
        share = np.rint(counts * self.holdout) if self.kind == "random" else 1
        ranks = _ranks(users, -np.arange(len(users)) if self.kind == "leave-last-out" else keys)
        held = np.isin(data.pairs, firsts.pairs[ranks < np.minimum(share, counts - 1)[users]])
        name = f"random {self.holdout:.0%} of each user's" if self.kind == "random" else self.kind
        return Parts(data.take(~held), data.take(held), name)

    def _by_time(self, data: Dataset) -> Parts:
        users, _, times = data.events
        at, tested = _best_moment(data) if self.at is None else (self.at, np.unique(users))
        if at <= times[0] or at > times[-1]:
            raise InputError(
                f"{iso_time(at)} does not split the log: choose a time between "
                f"{iso_time(int(times[0]))} and {iso_time(int(times[-1]))}"
            )
        test = data.take((times >= at) & np.isin(users, tested))
        return Parts(data.take(times < at), test, f"split at {iso_time(at)}")


@dataclass(frozen=True)
class Relevance:
    """Ratings below `threshold` are not relevant. `graded` gains 2^(rating − threshold + 1) − 1."""

    threshold: float | None = None
    graded: bool = False

    @property
    def needs_ratings(self) -> bool:
        return self.graded or self.threshold is not None

    def truth(self, parts: Parts) -> tuple[Array, Truth]:
        """The users with a relevant item that is new to them, and those items' gains."""
        train, test, _ = parts
        test = test.take((test.repeated_at == len(test)) & ~np.isin(test.pairs, train.pairs))
        gains = self._gains(test)
        users, items, _ = test.events.take(gains > 0)
        if not len(users):
            raise InputError(
                "No user has a relevant item in the test part that is not in the training part: "
                "try another split, or a lower --relevant-from"
            )
        tested, rows = np.unique(users, return_inverse=True)
        shape = len(tested), test.item_numbers
        return tested, Truth(sparse.csr_array((gains[gains > 0], (rows, items)), shape))

    def _gains(self, test: Dataset) -> Array:
        if not self.needs_ratings:
            return np.ones(len(test))
        if test.ratings is None or np.isnan(test.ratings).any():
            raise InputError(
                "--relevant-from and --graded need ratings: name their column with --rating"
            )
        if not self.graded:
            return (test.ratings >= self.threshold) * 1.0
        exponents = test.ratings - (0 if self.threshold is None else self.threshold - 1)
        if exponents.max(initial=0) > _LARGEST_EXPONENT:
            raise InputError(f"A rating of {test.ratings.max():g} is too large for --graded")
        return (2**exponents - 1) * (self.threshold is None or test.ratings >= self.threshold)


def _ranks(users: Array, keys: Array) -> Array:
    """The place of each entry among its user's, by rising key."""
    order = np.lexsort((keys, users))
    ranks = np.empty(len(users), np.int64)
    ranks[order] = np.arange(len(users)) - offsets_of(np.bincount(users))[users[order]]
    return ranks


def _best_moment(data: Dataset) -> tuple[int, Array]:
    """The moment at which the most users have enough items on both sides, and those users."""
    users, _, times = data.events.take(data.is_first)
    ranks, counts = data.history_lengths[data.is_first], np.bincount(users)
    opens, closes = np.zeros((2, len(counts)), np.int64)
    for moments, chosen in (
        (opens, ranks == _BEFORE - 1),
        (closes, ranks == counts[users] - _AFTER),
    ):
        moments[users[chosen]] = times[chosen]
    able = ((counts >= _BEFORE + _AFTER) & (opens < closes)).nonzero()[0]
    if not len(able):
        raise InputError(
            f"No user has {_BEFORE} items before some moment and {_AFTER} after it: "
            "name the moment with --at"
        )
    candidates = np.sort(closes[able])
    inside = np.sort(opens[able]).searchsorted(candidates) - candidates.searchsorted(candidates)
    at = int(candidates[inside.argmax()])
    return at, able[(opens[able] < at) & (at <= closes[able])]
