"""The variants that the kNN paper tries and sets aside. They are for study, and never served."""

from typing import Any

import numpy as np
from scipy import sparse, special

from streamrec.evaluation.fitted import Interactions
from streamrec.models import pknn
from streamrec.models.rows import Array, best_first
from streamrec.models.settings import PknnSettings
from streamrec.models.ties import id_hashes, pair_hash, tie_rank

STUDIES: dict[str, dict[str, Any]] = {
    "pknn-sum": {"summed": True},
    "pknn-mean": {"mean": True},
    "pknn-negative": {"negative": True},
}
_CELLS_AT_ONCE = 1 << 22
_NODES, _NODE_WEIGHTS = np.polynomial.legendre.leggauss(48)


class Study:
    """`pknn` without caps, by way of matrices, with up to three changes.

    `summed` adds the neighbours' x instead of taking their OR. `mean` takes the posterior mean of
    x instead of its mode. `negative` lets "she lacks j" compete with "she has j" as a predictor.
    """

    def __init__(
        self,
        settings: PknnSettings,
        *,
        summed: bool = False,
        mean: bool = False,
        negative: bool = False,
    ) -> None:
        self._settings = settings
        self._summed, self._mean, self._negative = summed, mean, negative

    def fit(self, past: Interactions) -> None:
        settings, size = self._settings, len(past.item_ids)
        self._item_users = np.bincount(past.items, minlength=size)
        self._all_users = len(past.user_ids)
        self._hashes = id_hashes(past.item_ids, "item")
        by_item, step = past.matrix.T.tocsr(), max(_CELLS_AT_ONCE // size, 1)
        chosen = [
            self._neighbours(start, (by_item[start : start + step] @ past.matrix).toarray())
            for start in range(0, size, step)
        ]
        targets, predictors, r, s = map(np.concatenate, zip(*chosen, strict=True))
        self._y = pknn.background(self._item_users, self._all_users, settings.c)
        point = posterior_mean if self._mean else pknn.influence
        x = point(r, s, self._y[targets], settings.a, settings.b2)
        weights = x if self._summed else -np.log1p(-x)
        both = sparse.csr_matrix((weights, (predictors, targets)), (2 * size, size))
        # Lacking j is 1 minus having it, so a negative predictor is a constant and a weight.
        self._weights = both[:size] - both[size:]
        self._constant = np.asarray(both[size:].sum(axis=0)).ravel()

    def score(self, histories: Interactions) -> Array:
        sums = (histories.matrix @ self._weights).toarray() + self._constant
        bias = pknn.bias(self._y, self._settings.alpha)
        return sums + (pknn.probability(bias) if self._summed else bias)

    def _neighbours(self, start: int, shared: Array) -> tuple[Array, ...]:
        """Target, predictor, r and s of the neighbours of the targets from `start` on.

        Predictor j is "she has j", and predictor j + size is "she lacks j".
        """
        settings, size = self._settings, shared.shape[1]
        r, samples = shared.astype(np.int64), self._item_users
        if self._negative:
            lacking = samples[start : start + len(r), None] - r
            r, samples = np.hstack([r, lacking]), np.append(samples, self._all_users - samples)
        r[np.arange(len(r)), start + np.arange(len(r))] = 0
        bounds, possible = np.zeros(r.shape), r > 0
        cells, places = np.unique((r << 32 | samples - r)[possible], return_inverse=True)
        hits, misses = cells >> 32, cells & 0xFFFFFFFF
        distinct = special.betaincinv(hits + settings.a, misses + settings.b1, settings.q)
        bounds[possible] = distinct[places]
        best = [self._best(start + row, bounds[row], size) for row in range(len(r))]
        rows, predictors = np.arange(len(r)).repeat(list(map(len, best))), np.concatenate(best)
        hits = r[rows, predictors]
        return start + rows, predictors, hits, samples[predictors] - hits

    def _best(self, target: int, bounds: Array, size: int) -> Array:
        def ties(predictors: Array) -> Array:
            return tie_rank(pair_hash(self._hashes[predictors % size], self._hashes[target]))

        return best_first(np.arange(len(bounds)), bounds, self._settings.k, ties)


def posterior_mean(r: Array, s: Array, y: Array, a: float, b2: float) -> Array:
    """The mean of the density ((1 − y)x + y)^r · x^(a − 1) · (1 − x)^(b2 + s − 1).

    By Gauss–Legendre quadrature over a dozen standard deviations on each side of the mode.
    """
    trials = a + b2 + r + s
    reach = 12 * np.sqrt((r + a) * (s + b2) / trials**3) / (1 - y)
    mode = pknn.influence(r, s, y, a, b2)
    low, high = np.maximum(mode - reach, 0), np.minimum(mode + reach, 1)

    def log_density(x: Array) -> Array:
        caused = special.xlogy(r, (1 - y) * x + y) + special.xlogy(a - 1, x)
        return caused + special.xlog1py(b2 + s - 1, -x)

    peak, mass, moment = log_density(mode.clip(0)), 0.0, 0.0
    for node, weight in zip(_NODES, _NODE_WEIGHTS, strict=True):
        x = low + (high - low) * (node + 1) / 2
        density = weight * np.exp(log_density(x) - peak)
        mass, moment = mass + density, moment + density * x
    return np.asarray(moment / mass)
