"""The weights of `blend`, and how they depend on the visitor's situation."""

from bisect import bisect_right
from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamrec.events.batch import SECOND
from streamrec.models.signals import BOOST_NAMES, CHART_SIGNALS, SIGNALS, TERMS, WEIGHT_NAMES

if TYPE_CHECKING:
    from streamrec.models.state import Visitor

# Situations are few, so that what they share can be worked out once. These are the lower ends of
# the classes of history length, and the upper ends of those of seconds since she last acted.
_LENGTHS = (0, 1, 2, 3, 5, 10, 30)
_IDLE_ENDS = tuple(seconds * SECOND for seconds in (120, 900, 3600, 6 * 3600))
_ACTIVITY = (1.0, 0.8, 0.45, 0.15, 0.0)

# For each situation, what the three terms of a weight are multiplied by.
SITUATIONS = np.array(
    [
        (1, 1 / (1 + length / 3) - 0.5, (length > 0) * activity - 0.5)
        for length in _LENGTHS
        for activity in _ACTIVITY
    ]
)

# For an empty namespace: the rounded mean of what was learned on four logs (see docs/blend.md).
# Boosts are halved, since they do much harm on a stream without trends.
_START = {
    "pknn": (0.09, 0.8, 0.7),
    "recent": (0.05, 0.8, 1.35),
    "recent_last": (0.04, 1.0, 1.8),
    "next": (0.2, 0.2, 1.2),
    "next_last": (0.06, 0.6, 1.7),
    "previous": (0.08, 1.3, 0.4),
    "previous_last": (0.04, 2.2, 1.8),
    "together": (0.04, 0.7, 2.4),
    "together_last": (0.12, 1.5, 2.7),
    "timepop": (0.015, 0.4, 0.25),
    "lookalike": (0.17, 0.75, 4.0),
    **dict.fromkeys(CHART_SIGNALS, (0.003, 1.0, 0.9)),
    "trending_1d": (0.01, 2.2, 0.4),
    "trending_14d": (0.01, 0.6, 0.3),
    "trending_60d": (0.008, 3.0, 0.3),
    "boost_popular": (-0.08, 0.0, 0.07),
    "boost_1d": (0.2, 0.1, -0.25),
    "boost_14d": (0.25, -0.15, -0.4),
    "boost_60d": (-0.12, 0.15, 0.0),
}
STARTING_WEIGHTS = {
    name + term: value
    for name, values in _START.items()
    for term, value in zip(TERMS, values, strict=True)
}


def situation(visitor: "Visitor") -> int:
    """Her row in `SITUATIONS`."""
    length = bisect_right(_LENGTHS, len(visitor.history)) - 1
    return length * len(_ACTIVITY) + bisect_right(_IDLE_ENDS, visitor.idle)


class Weights(NamedTuple):
    """By signal or boost, and term. A signal's terms are logarithms; a boost's are exponents."""

    terms: NDArray[np.float64]

    @staticmethod
    def from_names(named: Mapping[str, float]) -> "Weights":
        """A signal that is not named has no weight, and a term that is not named no effect."""
        neutral = [0.0, 1.0, 1.0] * len(SIGNALS) + [0.0] * len(TERMS) * len(BOOST_NAMES)
        terms = np.array(list(map(named.get, WEIGHT_NAMES, neutral)), float).reshape(-1, len(TERMS))
        terms[: len(SIGNALS)] = np.log(terms[: len(SIGNALS)].clip(1e-300))
        return Weights(terms)

    def by_name(self) -> dict[str, float]:
        """Rounded, so that they can be read, and pinned as they are shown."""
        values = np.concatenate([np.exp(self.terms[: len(SIGNALS)]), self.terms[len(SIGNALS) :]])
        return {n: float(f"{v:.4g}") for n, v in zip(WEIGHT_NAMES, values.ravel(), strict=True)}

    def at(self, situation: int) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """The weight of each signal, and the exponent of each boost."""
        sums = self.terms @ SITUATIONS[situation]
        logs = sums[: len(SIGNALS)]
        return np.exp(logs) * (logs > -200), sums[len(SIGNALS) :]
