"""Most popular: the number of users who have the item."""

import numpy as np

from streamrec.models.rows import Array, Scores
from streamrec.models.state import State, Visitor


def score(state: State, visitor: Visitor, popular: Array) -> Scores:
    return Scores(popular, state.popularity(popular).astype(np.float64))
