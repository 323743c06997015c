"""Accuracy of single lists, diversity of many, and how sure their means are."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import sparse, special

from streamrec.errors import SettingsError
from streamrec.models.rows import Array

CONFIDENCE = 0.95
LONGEST_LIST = 10_000


class Estimate(NamedTuple):
    """A mean, its confidence interval, and the two-sided p-value for its being 0.

    The last three are None where there is only one user to go by.
    """

    mean: float
    low: float | None
    high: float | None
    p: float | None


class Truth:
    """What each list should hold: a row of gains by item, with at least one above 0."""

    def __init__(self, gains: sparse.csr_array) -> None:
        self._gains = gains
        self.items, self.relevant = gains.indices, np.diff(gains.indptr)

    @staticmethod
    def of_items(items: Array, item_numbers: int) -> "Truth":
        """One relevant item for each list."""
        entries = np.ones(len(items)), items, np.arange(len(items) + 1)
        return Truth(sparse.csr_array(entries, shape=(len(items), item_numbers)))

    def gains(self, lists: Array) -> Array:
        rows = np.arange(len(lists)).repeat(lists.shape[1])
        return self._gains[rows, lists.clip(0).ravel()].reshape(lists.shape) * (lists >= 0)

    def ideal_dcg(self, n: int) -> Array:
        rows = np.arange(len(self.relevant)).repeat(self.relevant)
        gains = self._gains.data[np.lexsort((-self._gains.data, rows))]
        positions = np.arange(len(rows)) - self._gains.indptr[rows]
        return np.bincount(rows, gains * _discount(positions) * (positions < n))


def checked_cutoffs(n: int | Sequence[int]) -> list[int]:
    cutoffs = list(dict.fromkeys(n if isinstance(n, Sequence) else [n]))
    if not cutoffs or not all(1 <= cutoff <= LONGEST_LIST for cutoff in cutoffs):
        raise SettingsError(f"A cut-off must be from 1 to {LONGEST_LIST:,}, not {cutoffs}")
    return cutoffs


def first_hits(gains: Array) -> Array:
    """The rank of each list's first relevant item, from 1; 0 if it has none."""
    return np.where(gains.any(axis=1), (gains > 0).argmax(axis=1) + 1, 0)


def accuracy(lists: Array, truth: Truth) -> dict[str, Array]:
    """Each measure for each list, cut off at the lists' length."""
    gains, n = truth.gains(lists), lists.shape[1]
    ranks, hits = first_hits(gains), np.count_nonzero(gains, axis=1)
    return {
        "ndcg": gains @ _discount(np.arange(n)) / truth.ideal_dcg(n),
        "recall": hits / truth.relevant,
        "hit_rate": (hits > 0) * 1.0,
        "mrr": (ranks > 0) / ranks.clip(1),
    }


def diversity(lists: Array, popularity: Array) -> dict[str, float]:
    """How the lists spread over the catalogue, which is the items with a `popularity` above 0."""
    shown = np.bincount(lists[lists >= 0], minlength=len(popularity))
    if not shown.any():
        return dict.fromkeys(("coverage", "gini", "entropy", "popularity"), 0.0)
    shares = np.sort(shown[popularity > 0]) / shown.sum()
    size = len(shares)
    return {
        "coverage": float(np.count_nonzero(shares) / size),
        "gini": float(shares @ (2 * np.arange(size) + 1 - size) / size),
        "entropy": float(special.entr(shares).sum() / np.log(2)),
        "popularity": float(shown @ popularity / shown.sum() / popularity.max()),
    }


def estimate(values: Array, users: Array) -> Estimate:
    """One user's events are not independent, so the standard error is clustered by user.

    With one value for each user this is Student's t-test, and on differences the paired one.
    """
    mean = float(values.mean())
    clusters = np.count_nonzero(np.bincount(users))
    if clusters < 2:
        return Estimate(mean, None, None, None)
    residuals = np.bincount(users, values - mean)
    error = float(np.sqrt(np.square(residuals).sum() * clusters / (clusters - 1)) / len(values))
    margin = error * float(special.stdtrit(clusters - 1, (1 + CONFIDENCE) / 2))
    p = float(2 * special.stdtr(clusters - 1, -abs(mean) / error)) if error else float(mean == 0)
    return Estimate(mean, mean - margin, mean + margin, p)


def length_bands(lengths: Array) -> Iterator[tuple[str, Array]]:
    """The name of each band of history lengths that occurs, and which lists are in it."""
    starts = [0, 1, 2, 5, 10, 20, 50, 100, 200, 500]
    bands = np.searchsorted(starts, lengths, side="right") - 1
    names = [
        str(start) if stop == start + 1 else f"{start}–{stop - 1}"
        for start, stop in pairwise(starts)
    ] + [f"{starts[-1]}+"]
    for band in np.unique(bands).tolist():
        yield names[band], bands == band


def _discount(positions: Array) -> Array:
    return 1 / np.log2(positions + 2)
