"""Probabilistic item kNN (Kelen and Benczúr 2022), with the corrections in docs/models.md.

Of U users, t_i have item i. Of the t_j users of j, r also have i (hits) and s do not (misses).
The neighbours of i are the k items j with the highest γ = BetaInv(q; r + a, s + b1). Each of them
in a history causes i with probability x, and something else does with probability y.
"""

from typing import Any

import numpy as np

from streamrec.models.parts import Part, row_parts
from streamrec.models.rows import Array, Scores, unpacked
from streamrec.models.state import Kind, State, Visitor


def background(item_users: Any, all_users: int, c: float) -> Any:
    """y: the chance of having an item for no reason in the history."""
    return np.minimum(c * item_users / all_users, 0.99)


def influence(r: Any, s: Any, y: Any, a: float, b2: float) -> Any:
    """x: the most probable chance that the neighbour causes the item."""
    successes, failures = a - 1, b2 + s - 1
    c1 = (successes + failures + r) * (y - 1)
    c2 = (successes + r) * (1 - y) - (successes + failures) * y
    c3 = successes * y
    return (-c2 - np.sqrt(c2 * c2 - 4 * c1 * c3)) / (2 * c1)


def similarity(state: State, item: int) -> Scores:
    """x for each item that has `item` as a neighbour."""
    items, weights = unpacked(*state.rows(Kind.NEIGHBOURS, [int(item)]))
    return Scores(items, probability(weights))


def bias(y: Array, alpha: float) -> Array:
    """What the background adds to −log(1 − score), once α of it is taken out."""
    return np.log((1 - alpha * y) / (1 - y))


def score(state: State, visitor: Visitor, popular: Array) -> Scores:
    """−log(1 − score), which still tells items apart where long histories round the score to 1.

    An item that no row mentions still has its bias, which rises with popularity.
    """
    settings = state.settings.pknn
    items, sums = state.sum_of(Kind.NEIGHBOURS, visitor.newest(state.settings.max_history), popular)
    y = background(np.maximum(state.popularity(items), 0), max(state.user_count, 1), settings.c)
    return Scores(items, sums + bias(y, settings.alpha))


def parts(state: State, visitor: Visitor, item: int) -> list[Part]:
    settings, sources = state.settings.pknn, visitor.newest(state.settings.max_history).tolist()
    y = background(state.popularity(np.array([item])).clip(0), max(state.user_count, 1), settings.c)
    caused = row_parts(state, "pknn", Kind.NEIGHBOURS, sources, np.ones(len(sources)), item)
    return [*caused, Part("popular", float(bias(y, settings.alpha)[0]))]


def probability(evidence: Array) -> Array:
    return -np.expm1(-evidence)
