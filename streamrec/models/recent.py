"""Recent: pknn's row weights, with the history item d steps back weighted `recent.decay`^d."""

import numpy as np

from streamrec.models.parts import Part, row_parts
from streamrec.models.state import Array, Kind, Scores, State, Visitor, sum_rows


def _sources(state: State, visitor: Visitor) -> tuple[Array, Array]:
    items = visitor.newest(state.settings.max_history)
    return items, state.settings.recent.decay ** np.arange(len(items))


def score(state: State, visitor: Visitor, popular: Array) -> Scores:
    items, factors = _sources(state, visitor)
    return sum_rows(state.rows(Kind.NEIGHBOURS, items), state.size, factors)


def parts(state: State, visitor: Visitor, item: int) -> list[Part]:
    return row_parts(state, "recent", Kind.NEIGHBOURS, *_sources(state, visitor), item)
