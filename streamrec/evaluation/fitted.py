"""The protocol that baselines and your own models follow, and how their scores become lists."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol, runtime_checkable

import numpy as np
from scipy import sparse

from streamrec.engine.jit import kernel
from streamrec.errors import SettingsError
from streamrec.evaluation.data import Dataset
from streamrec.evaluation.frozen import NO_ITEM, Requests, empty_lists
from streamrec.models.rows import Array
from streamrec.models.ties import tie_rank

_SCORES_AT_ONCE = 1 << 22


@dataclass(frozen=True)
class Interactions:
    """Users' distinct items: entry n says that `users[n]` had `items[n]` at `times[n]`.

    Users and items are numbers, which index `user_ids` and `item_ids`. Each user's entries are in
    time order, and times are microseconds since the epoch.
    """

    users: Array
    items: Array
    times: Array
    user_ids: Sequence[str]
    item_ids: Sequence[str]

    @cached_property
    def matrix(self) -> sparse.csr_matrix:
        """Users by items, with 1 for each interaction."""
        return self.weighted(np.ones(len(self.users)))

    def weighted(self, weights: Array) -> sparse.csr_matrix:
        """Users by items, with a weight for each interaction."""
        shape = len(self.user_ids), len(self.item_ids)
        return sparse.csr_matrix((weights, (self.users, self.items)), shape, np.float32)


@runtime_checkable
class Baseline(Protocol):
    """Any model that can be fitted and can score. Evaluation filters, ranks and measures."""

    def fit(self, past: Interactions) -> None:
        """Learns from scratch, from first times. Items are numbered from the most popular down."""

    def score(self, histories: Interactions) -> Array:
        """Scores by user and item, dense or sparse; higher is better.

        Items have the numbers of the fit, and their last times. Users are numbered afresh, one for
        each list: histories are newer than the fit, and one id may come several times.
        """


def fitted_lists(model: Baseline, data: Dataset, learned: int, requests: Requests, n: int) -> Array:
    """Fits the model on the events before `learned`, and makes its lists of those events' items.

    Equal scores go by popularity, so new users and unscored places get the production fallback.
    """
    lists = empty_lists(len(requests.users), n)
    if not learned:
        return lists
    fit = _Fit(model, data, learned)
    step = max(_SCORES_AT_ONCE // len(fit.items), 1)
    for start in range(0, len(lists), step):
        part = slice(start, start + step)
        _fill_best(fit.scores(requests.take(part)), lists[part])
    return np.where(lists == NO_ITEM, lists, fit.items[lists])


class _Fit:
    """A fitted model. It has its own numbers, so that it sees nothing of later ids."""

    def __init__(self, model: Baseline, data: Dataset, learned: int) -> None:
        self._model, self._data = model, data
        users, items, times = data.events.take(data.is_first[:learned].nonzero()[0])
        known, popularity = np.unique(items, return_counts=True)
        order = np.lexsort((tie_rank(data.items.hashes[known]), -popularity))
        self.items = known[order].astype(np.int32)
        self._numbers = np.full(data.item_numbers, NO_ITEM)
        self._numbers[self.items] = np.arange(len(known))
        self._item_ids = data.items.names_of(self.items)
        _, firsts, rows = np.unique(data.users.hashes[users], True, True)
        user_ids = data.users.names_of(users[firsts])
        model.fit(Interactions(rows, self._numbers[items], times, user_ids, self._item_ids))

    def scores(self, requests: Requests) -> Array:
        """By request and item, with NaN for what she has seen."""
        data, model = self._data, self._model
        histories = list(map(data.history, requests.users, requests.places))
        places = np.concatenate(histories)
        rows = np.arange(len(histories)).repeat(list(map(len, histories)))
        items = self._numbers[data.events.items[places]]
        rows, items, places = (column[items != NO_ITEM] for column in (rows, items, places))
        scores = np.zeros((len(histories), len(self.items)))
        if len(rows):
            asked, users = np.unique(rows, return_inverse=True)
            ids = data.users.names_of(requests.users[asked]), self._item_ids
            given = model.score(Interactions(users, items, data.events.times[places], *ids))
            scores[asked] = _dense(given, (len(asked), len(self.items)), type(model).__name__)
        scores[rows, items] = np.nan
        return scores


def _dense(scores: sparse.sparray | Array, shape: tuple[int, int], model: str) -> Array:
    if np.shape(scores) != shape:
        raise SettingsError(
            f"{model}.score returned the shape {np.shape(scores)}: return one row for each user "
            f"and one column for each item, here {shape}"
        )
    return sparse.csr_array(scores).toarray() if sparse.issparse(scores) else scores


@kernel
def _fill_best(scores: Array, lists: Array) -> None:
    """Writes each row's best columns. The earlier wins a tie; NaN and −∞ are never listed."""
    last = lists.shape[1] - 1
    for row in range(len(scores)):
        mine, best, count, cut = scores[row], lists[row], 0, -np.inf
        for item in range(len(mine)):
            if mine[item] > cut:
                at = min(count, last)
                while at and mine[best[at - 1]] < mine[item]:
                    best[at] = best[at - 1]
                    at -= 1
                best[at] = item
                count += 1
                cut = mine[best[last]] if count > last else cut
