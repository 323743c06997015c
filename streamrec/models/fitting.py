"""Fits blend's weights to samples, by gradient steps on a smoothed NDCG@10."""

from typing import NamedTuple

import numpy as np

from streamrec.models.signals import BOOSTS, SIGNALS
from streamrec.models.state import Array
from streamrec.models.weights import SITUATIONS, Weights

RIVALS = 127
_KEPT = 4000
_LEAST_SAMPLES = 60
_SAMPLES_PER_STEP, _SAMPLES_IN_STEP = 4, 80
_RATE = 0.07
# An item counts as half ahead of the target when level with it. This is the width of that edge,
# in log score.
_EDGE = 0.12
# A change of 1 in a boost's exponent does far more than one in a signal's log weight.
_SCALES = np.array([1.0] * len(SIGNALS) + [0.3] * len(BOOSTS))[:, None]
_LOWEST, _HIGHEST = -9.0, 3.0


class Sample(NamedTuple):
    """By signal and by boost, the values of the item that came next, then those of its rivals."""

    situation: int
    signals: Array
    boosts: Array


class Fitter:
    """Keeps the newest samples, so that the weights follow a change in the stream."""

    def __init__(self, start: Weights, stands_for: int = 1) -> None:
        """Each rival in a sample stands for that many items."""
        self._stands_for = stands_for
        self._anchor = (start.terms / _SCALES).clip(_LOWEST, _HIGHEST)
        self._terms, self._mean = self._anchor.copy(), self._anchor.copy()
        self._momentum, self._squares = np.zeros((2, *self._anchor.shape))
        self._situations = np.zeros(_KEPT, np.intp)
        self._signals = np.zeros((_KEPT, len(SIGNALS), 1 + RIVALS), np.float32)
        self._boosts = np.zeros((_KEPT, len(BOOSTS), 1 + RIVALS), np.float32)
        self._count = self.steps = 0
        self._random = np.random.default_rng(0)

    @property
    def weights(self) -> Weights:
        """A running mean, which is steadier than the last step."""
        return Weights(self._mean * _SCALES)

    def add(self, sample: Sample) -> None:
        slot, width = self._count % _KEPT, sample.signals.shape[1]
        self._signals[slot] = self._boosts[slot] = 0
        self._signals[slot, :, :width] = sample.signals
        self._boosts[slot, :, :width] = sample.boosts
        self._situations[slot] = sample.situation
        self._count += 1
        if self._count >= _LEAST_SAMPLES and self._count % _SAMPLES_PER_STEP == 0:
            self._step()

    def _step(self) -> None:
        """One step of Adam. Few samples hold the weights close to where they started."""
        held = min(self._count, _KEPT)
        slope = self._gradient(self._random.integers(held, size=_SAMPLES_IN_STEP))
        slope -= (self._terms - self._anchor) * (0.15 / held)
        self.steps += 1
        self._momentum += 0.1 * (slope - self._momentum)
        self._squares += max(0.005, 1 / self.steps) * (slope**2 - self._squares)
        self._terms += _RATE * self._momentum / (np.sqrt(self._squares) + 1e-5)
        self._terms = self._terms.clip(_LOWEST, _HIGHEST)
        self._mean += max(0.02, min(0.2, 4 / self.steps)) * (self._terms - self._mean)

    def _gradient(self, chosen: Array) -> Array:
        signals, boosts = self._signals[chosen], self._boosts[chosen]
        situations = SITUATIONS[self._situations[chosen]]
        terms = (situations @ (self._terms * _SCALES).T).astype(np.float32)
        weights, powers = np.exp(terms[:, None, : len(SIGNALS)]), terms[:, None, len(SIGNALS) :]
        sums = (weights @ signals)[:, 0] + np.float32(1e-20)
        scores = np.log(sums) + (powers @ boosts)[:, 0]
        ahead = _sigmoid((scores[:, 1:] - scores[:, :1]) / _EDGE)
        rank = ahead.sum(axis=1, keepdims=True) * self._stands_for
        # The gain is 1 / log2(rank + 2), faded out around the tenth place.
        fade, discount = _sigmoid((10 - rank) / 4), 1 / np.log2(rank + 2)
        by_rank = -fade * discount * ((1 - fade) / 4 + 1 / ((rank + 2) * np.log(rank + 2)))
        by_rival = by_rank * ahead * (1 - ahead) / _EDGE
        by_score = np.hstack([-by_rival.sum(axis=1, keepdims=True), by_rival])
        by_signal = (signals @ (by_score / sums)[:, :, None])[:, :, 0] * weights[:, 0]
        by_boost = (boosts @ by_score[:, :, None])[:, :, 0]
        return np.hstack([by_signal, by_boost]).T @ situations * _SCALES / len(chosen)


def _sigmoid(values: Array) -> Array:
    return 0.5 + 0.5 * np.tanh(0.5 * values)
