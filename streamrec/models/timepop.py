"""TimePop (Anelli et al. 2019): what is popular among the users who were there before.

A user's candidates had at least one of her items strictly earlier. Her precursors are those who
had at least τ, the mean over the candidates. Each precursor v adds exp(−β · age) to each of v's
items. The engine computes the sums; a reader finds the best of them stored.
"""

from typing import Any

from streamrec.models.rows import Array, Scores, unpacked
from streamrec.models.state import State, Visitor


def needed_overlap(total: int, candidates: int, tau: float) -> float:
    """τ: the mean number of shared items, unless the setting fixes it."""
    return tau if tau > 0 else total / max(candidates, 1)


def age(now: int, last: Any, first: Any) -> Any:
    """From now, the precursor's last activity, and the first time that she had the item."""
    return abs(now - 2 * last + first)


def score(state: State, visitor: Visitor, popular: Array) -> Scores:
    return unpacked(visitor.decay)
