"""Next: what other users had soon after the newest items of the history.

F[j][i] sums decay^d over the users who first had i d + 1 steps after j. The score sums
decay^d · F[j][i] / (users of j + shrink) over the history items j that are d steps back.
"""

import numpy as np

from streamrec.models.parts import Part, row_parts
from streamrec.models.state import Array, Kind, Scores, State, Visitor, sum_rows


def _sources(state: State, visitor: Visitor) -> tuple[Array, Array]:
    items = visitor.newest(state.settings.next.steps)
    return items, state.settings.next.decay ** np.arange(len(items))


def score(state: State, visitor: Visitor, popular: Array) -> Scores:
    items, factors = _sources(state, visitor)
    return sum_rows(state.rows(Kind.FORWARD, items), state.size, factors)


def parts(state: State, visitor: Visitor, item: int) -> list[Part]:
    return row_parts(state, "next", Kind.FORWARD, *_sources(state, visitor), item)
