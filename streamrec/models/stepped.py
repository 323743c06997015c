"""Models that sum the rows of the newest items, each step back weighing less than the last."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from streamrec.models.parts import Part, row_parts
from streamrec.models.rows import Array, Scores, sum_rows
from streamrec.models.settings import ModelSettings
from streamrec.models.state import Kind, State, Visitor


class Stepped(NamedTuple):
    name: str
    kind: Kind
    # How many items are read, and the weight that is kept with each step.
    reach: Callable[[ModelSettings], tuple[int, float]]

    def score(self, state: State, visitor: Visitor, popular: Array) -> Scores:
        items, factors = self._sources(state, visitor)
        return sum_rows(state.rows(self.kind, items), state.size, factors)

    def parts(self, state: State, visitor: Visitor, item: int) -> list[Part]:
        return row_parts(state, self.name, self.kind, *self._sources(state, visitor), item)

    def _sources(self, state: State, visitor: Visitor) -> tuple[list[int], Array]:
        depth, decay = self.reach(state.settings)
        items = visitor.newest(depth).tolist()
        return items, decay ** np.arange(len(items))


# pknn's row weights.
RECENT = Stepped("recent", Kind.NEIGHBOURS, lambda s: (s.max_history, s.recent.decay))
# F[j][i] / (users of j + shrink), where F[j][i] sums decay^d over the users who first had i
# d + 1 steps after j.
NEXT = Stepped("next", Kind.FORWARD, lambda s: (s.next.steps, s.next.decay))
