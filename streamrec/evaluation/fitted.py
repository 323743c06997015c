"""The protocol that baselines and your own models follow, and how their scores become lists."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol, runtime_checkable

import numpy as np
from scipy import sparse

from streamrec.engine.jit import kernel
from streamrec.engine.ragged import offsets_of
from streamrec.errors import SettingsError
from streamrec.evaluation.data import Dataset
from streamrec.evaluation.frozen import Requests, empty_lists
from streamrec.models.state import Array
from streamrec.models.ties import tie_rank

_SCORES_AT_ONCE = 1 << 22


@dataclass(frozen=True)
class Past:
    """What a model may learn from: each user's first event with each item, in time order.

    Users and items are numbers, which index `user_ids` and `item_ids`. Times are in microseconds.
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

    def fit(self, past: Past) -> None:
        """Learns from scratch. A replay calls this again and again, with ever more events."""

    def score(self, users: Array, histories: Sequence[Array]) -> Array:
        """Scores by user and item, dense or sparse; higher is better.

        A history is the user's item numbers, oldest first. It may be newer than the fit.
        """


def history_matrix(histories: Sequence[Array], item_numbers: int) -> sparse.csr_matrix:
    """Histories by items, with 1 for each item in a history."""
    offsets = offsets_of(np.array([len(history) for history in histories]))
    entries = np.ones(offsets[-1], np.float32), np.concatenate(histories), offsets
    return sparse.csr_matrix(entries, (len(histories), item_numbers))


def fitted_lists(model: Baseline, data: Dataset, learned: int, requests: Requests, n: int) -> Array:
    """Fits the model on the events before `learned`, and makes its lists of those events' items.

    Equal scores go by popularity, so new users and unscored places get the production fallback.
    """
    lists = empty_lists(len(requests.users), n)
    if not learned:
        return lists
    firsts = data.events.take(data.is_first[:learned].nonzero()[0])
    model.fit(Past(*firsts, tuple(data.users.names), tuple(data.items.names)))
    known, users = np.unique(firsts.items, return_counts=True)
    by_popularity = known[np.lexsort((tie_rank(data.items.hashes[known]), -users))]
    step = max(_SCORES_AT_ONCE // data.item_numbers, 1)
    for start in range(0, len(lists), step):
        part = requests.take(slice(start, start + step))
        histories = [data.events.items[data.history(*request)] for request in zip(*part)]  # noqa: B905
        scores = _scores(model, part.users, histories, data.item_numbers)
        scores[history_matrix(histories, data.item_numbers).nonzero()] = np.nan
        _fill_best(scores, by_popularity, lists[start : start + step])
    return lists


def _scores(model: Baseline, users: Array, histories: list[Array], item_numbers: int) -> Array:
    scores = np.zeros((len(users), item_numbers))
    asked = np.flatnonzero([len(history) for history in histories])
    if len(asked):
        given = model.score(users[asked], [histories[at] for at in asked])
        if np.shape(given) != (len(asked), item_numbers):
            raise SettingsError(
                f"{type(model).__name__}.score returned the shape {np.shape(given)}: return one "
                f"row for each user and one column for each item, here {len(asked), item_numbers}"
            )
        scores[asked] = sparse.csr_array(given).toarray() if sparse.issparse(given) else given
    return scores


@kernel
def _fill_best(scores: Array, candidates: Array, lists: Array) -> None:
    """Writes each row's best candidates. The earlier wins a tie, and NaN is never listed."""
    last = lists.shape[1] - 1
    for row in range(len(scores)):
        mine, best, count, cut = scores[row], lists[row], 0, -np.inf
        for item in candidates:
            if mine[item] > cut:
                at = min(count, last)
                while at and mine[best[at - 1]] < mine[item]:
                    best[at] = best[at - 1]
                    at -= 1
                best[at] = item
                count += 1
                cut = mine[best[last]] if count > last else cut
