"""Fits blend's weights to samples, by gradient steps on a smoothed NDCG@10."""

import math
from typing import NamedTuple

import numpy as np

from streamrec.engine.jit import Array, loose_kernel
from streamrec.models.signals import BOOST_NAMES, SIGNALS
from streamrec.models.weights import SITUATIONS, Weights

RIVALS = 127
_KEPT = 4000
_LEAST_SAMPLES = 60
_SAMPLES_PER_STEP, _SAMPLES_IN_STEP = 3, 96
_RATE = 0.05
# An item counts as half ahead of the target when level with it. This is the width of that edge,
# in log score. A wider one rewards weights that merely spread the scores.
_EDGE = np.float32(0.035)
_FADE_RANK, _FADE_WIDTH = 15, 7
# A change of 1 in a boost's exponent does far more than one in a signal's log weight.
_SCALES = np.array([1.0] * len(SIGNALS) + [0.3] * len(BOOST_NAMES))[:, None]
_LOWEST, _HIGHEST = -9.0, 3.0
_SIGNALS = len(SIGNALS)


class Sample(NamedTuple):
    """By signal and then by boost: the value of the item that came next, then its rivals'."""

    situation: int
    table: Array


@loose_kernel
def _slopes(tables: Array, chosen: Array, terms: Array, stands_for: int) -> Array:
    """For each chosen sample, the slope of its gain by each log weight and each exponent."""
    slopes, one = np.empty(terms.shape), np.float32(1)
    width = tables.shape[2]
    sums, scores = np.empty(width, np.float32), np.empty(width, np.float32)
    by_score = np.empty(width, np.float32)
    for n, sample in enumerate(chosen):
        table = tables[sample]
        sums[:], scores[:], by_score[:] = 1e-20, 0, 0
        for row, term in enumerate(terms[n]):
            slopes[n, row] = math.exp(term) if row < _SIGNALS else 1
            total, factor = (sums, slopes[n, row]) if row < _SIGNALS else (scores, term)
            for at in range(width):
                total[at] += np.float32(factor) * table[row, at]
        rank, own = 0.0, scores[0] + np.log(sums[0])
        for at in range(1, width):
            lead = (own - scores[at] - np.log(sums[at])) / _EDGE
            if lead < 10:
                ahead = one / (one + np.exp(lead))
                rank += ahead * stands_for
                by_score[at] = ahead * (one - ahead) / _EDGE
                by_score[0] -= by_score[at]
        # The gain is 1 / log2(rank + 2), faded out well past the tenth, so that near misses teach.
        fade = 1 / (1 + math.exp(min((rank - _FADE_RANK) / _FADE_WIDTH, 50)))
        by_rank = -fade / math.log2(rank + 2)
        by_rank *= (1 - fade) / _FADE_WIDTH + 1 / ((rank + 2) * math.log(rank + 2))
        for at in range(width):
            sums[at] = by_score[at] / sums[at]
        for row in range(len(table)):
            by_value, slope = sums if row < _SIGNALS else by_score, np.float32(0)
            for at in range(width):
                slope += by_value[at] * table[row, at]
            slopes[n, row] *= slope * by_rank
    return slopes


class Fitter:
    """Keeps the newest samples, so that the weights follow a change in the stream."""

    def __init__(self, start: Weights, stands_for: int = 1) -> None:
        """Each rival in a sample stands for that many items."""
        self._stands_for = stands_for
        self._anchor = (start.terms / _SCALES).clip(_LOWEST, _HIGHEST)
        self._terms, self._mean = self._anchor.copy(), self._anchor.copy()
        self._momentum, self._squares = np.zeros((2, *self._anchor.shape))
        self._situations = np.zeros(_KEPT, np.intp)
        self._tables = np.zeros((_KEPT, len(_SCALES), 1 + RIVALS), np.float32)
        self._count = self.steps = 0
        self._random = np.random.default_rng(0)

    @property
    def weights(self) -> Weights:
        """A running mean, which is steadier than the last step."""
        return Weights(self._mean * _SCALES)

    def add(self, sample: Sample) -> None:
        slot, width = self._count % _KEPT, sample.table.shape[1]
        self._tables[slot, :, :width], self._tables[slot, :, width:] = sample.table, 0
        self._situations[slot] = sample.situation
        self._count += 1
        if self._count >= _LEAST_SAMPLES and self._count % _SAMPLES_PER_STEP == 0:
            self._step()

    def _step(self) -> None:
        """One step of Adam. Few samples hold the weights close to where they started."""
        held = min(self._count, _KEPT)
        slope = self._gradient(self._random.integers(held, size=_SAMPLES_IN_STEP))
        slope -= (self._terms - self._anchor) * (0.1 / held)
        self.steps += 1
        self._momentum += 0.1 * (slope - self._momentum)
        self._squares += max(0.005, 1 / self.steps) * (slope**2 - self._squares)
        self._terms += _RATE * self._momentum / (np.sqrt(self._squares) + 1e-5)
        self._terms = self._terms.clip(_LOWEST, _HIGHEST)
        self._mean += max(0.003, min(0.2, 4 / self.steps)) * (self._terms - self._mean)

    def _gradient(self, chosen: Array) -> Array:
        situations = SITUATIONS[self._situations[chosen]]
        terms = situations @ (self._terms * _SCALES).T
        slopes = _slopes(self._tables, chosen, terms, self._stands_for)
        return slopes.T @ situations * _SCALES / len(chosen)
