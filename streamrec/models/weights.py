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
# The upper ends of the classes of her newest item's users.
_USERS_ENDS, _COMMONNESS = (10, 100), (-0.5, 0.0, 0.5)

# For each situation, what the terms of a weight are multiplied by.
SITUATIONS = np.array(
    [
        (1, 1 / (1 + length / 3) - 0.5, (length > 0) * activity - 0.5, (length > 0) * commonness)
        for length in _LENGTHS
        for activity in _ACTIVITY
        for commonness in _COMMONNESS
    ]
)

# For an empty namespace: the rounded mean of what was learned on four logs (see docs/blend.md).
# Boosts are halved, since they do much harm on a stream without trends. So is `circle`, whose rows
# lag where a stream runs far faster than its clock.
_START = {
    "pknn": (0.12, 0.7, 0.7, 0.5),
    "recent": (0.03, 0.8, 1.5, 1.0),
    "recent_last": (0.04, 1.0, 3.0, 1.4),
    "next": (0.12, 0.15, 0.6, 1.0),
    "next_last": (0.05, 0.7, 3.0, 2.0),
    "previous": (0.04, 1.4, 0.45, 1.0),
    "previous_last": (0.02, 2.5, 2.0, 1.5),
    "together": (0.03, 0.75, 4.0, 1.0),
    "together_last": (0.08, 2.4, 2.0, 1.0),
    "next_common": (0.05, 0.3, 0.6, 1.0),
    "next_burst": (0.07, 0.45, 4.5, 1.6),
    "together_burst": (0.07, 0.7, 5.0, 1.8),
    "siblings": (0.02, 0.9, 1.2, 0.5),
    "timepop": (0.025, 0.2, 0.2, 0.5),
    "lookalike": (0.1, 0.9, 2.5, 1.0),
    "lookalike_next": (0.04, 1.0, 3.0, 1.0),
    "circle": (0.02, 0.3, 0.5, 0.7),
    **dict.fromkeys(CHART_SIGNALS, (0.003, 1.0, 0.8, 1.0)),
    "trending_1d": (0.01, 3.5, 0.3, 1.0),
    "trending_14d": (0.015, 0.55, 0.2, 1.0),
    "trending_60d": (0.01, 4.0, 0.2, 1.0),
    "boost_popular": (-0.05, 0.0, 0.0, 0.08),
    "boost_1d": (0.2, 0.2, -0.2, 0.0),
    "boost_14d": (0.25, -0.05, -0.25, 0.0),
    "boost_60d": (-0.12, 0.2, 0.05, 0.1),
    "boost_siblings": (0.15, 0.1, 0.0, -0.2),
}
STARTING_WEIGHTS = {
    name + term: value
    for name, values in _START.items()
    for term, value in zip(TERMS, values, strict=True)
}


def situation(visitor: "Visitor", users: int) -> int:
    """Her row in `SITUATIONS`, if her newest item has that many users."""
    length = bisect_right(_LENGTHS, len(visitor.history)) - 1
    activity = bisect_right(_IDLE_ENDS, visitor.idle)
    commonness = bisect_right(_USERS_ENDS, users)
    return (length * len(_ACTIVITY) + activity) * len(_COMMONNESS) + commonness


class Weights(NamedTuple):
    """By signal or boost, and term. A signal's terms are logarithms; a boost's are exponents."""

    terms: NDArray[np.float64]

    @staticmethod
    def from_names(named: Mapping[str, float]) -> "Weights":
        """A signal that is not named has no weight, and a term that is not named no effect."""
        neutral = [0.0, 1.0, 1.0, 1.0] * len(SIGNALS) + [0.0] * len(TERMS) * len(BOOST_NAMES)
        terms = np.array(list(map(named.get, WEIGHT_NAMES, neutral)), float).reshape(-1, len(TERMS))
        # A term may divide a weight, so it must stay clear of 0.
        terms[: len(SIGNALS)] = np.log(terms[: len(SIGNALS)].clip([1e-300, 1e-9, 1e-9, 1e-9]))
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
