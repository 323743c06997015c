"""From scores to a list: filter, cut, and fill from the fallback. Replays use this too."""

import threading
from typing import Any, NamedTuple, Protocol

import numpy as np

from streamrec.models.pknn import background
from streamrec.models.registry import FALLBACK, model_named
from streamrec.models.rows import ENTRY, NO_ITEMS, Array, Scores, all_items, best_first, unpacked
from streamrec.models.state import Kind, State, Visitor

_POPULAR_CHART = [0]


class Ranked(NamedTuple):
    """Item numbers, best first. Those that the fallback added have the score 0."""

    items: list[int]
    scores: list[float]
    sources: list[str]


class Stock(Protocol):
    """A lasting set of items, too large to go through for each list."""

    def holds(self, items: Array) -> Array: ...

    def chart(self, state: Any, length: int) -> Array:
        """Its most popular items, best first: `length` or more, if it has that many."""


class Filter(NamedTuple):
    """What may be shown: nothing in `blocked`, and only what is in `allowed` and in `stock`."""

    blocked: Array = NO_ITEMS
    allowed: Array | None = None
    stock: Stock | None = None

    def passes(self, items: Array, size: int) -> Array:
        passing = ~_among(items, self.blocked, size)
        if self.allowed is not None:
            passing &= _among(items, self.allowed, size)
        if self.stock:
            passing &= self.stock.holds(items)
        return passing

    def without(self, items: Array) -> "Filter":
        blocked = np.concatenate([self.blocked, items]) if len(self.blocked) else items
        return Filter(blocked, self.allowed, self.stock)


def rank(state: State, visitor: Visitor, model_name: str, n: int, shown: Filter) -> Ranked:
    """The model's n best items for the visitor. `shown` should block what she has seen."""
    model = model_named(model_name)
    source = model_name if len(visitor.history) else model.without_history
    if source is None:
        return top(state, Scores(NO_ITEMS, np.zeros(0)), FALLBACK, n, shown)
    wanted = n
    while True:
        popular = most_popular(state, wanted, shown) if model.needs_popular else NO_ITEMS
        scores = model.score(state, visitor, popular)
        if len(popular) < wanted or not _is_capped(state, popular[-1:]):
            break
        wanted *= 2
    ranked = top(state, scores, source, n, shown)
    if model.shown_as:
        ranked.scores[:] = model.shown_as(np.array(ranked.scores)).tolist()
    return ranked


def top(state: State, scores: Scores, source: str, n: int, shown: Filter) -> Ranked:
    """The n best of the items that have a score and pass the filter, filled up if too few do."""
    items, values = scores
    if shown.allowed is None and not shown.stock and items is all_items(state.size):
        values[shown.blocked] = 0
    else:
        values *= shown.passes(items, state.size)
    best = best_first(items, values, n, state.ties)
    chosen = items[best].tolist()
    ranked = Ranked(chosen, values[best].tolist(), [source] * len(chosen))
    if missing := n - len(chosen):
        filling = most_popular(state, missing, shown.without(items[best])).tolist()
        ranked.items.extend(filling)
        ranked.scores.extend([0.0] * len(filling))
        ranked.sources.extend([FALLBACK] * len(filling))
    return ranked


def most_popular(state: State, n: int, shown: Filter) -> Array:
    """The n most popular items that pass the filter. Nearly always the stored chart has them."""
    if shown.allowed is not None:
        return by_popularity(state, _passing(state, np.unique(shown.allowed), shown), n)
    enough = n + len(shown.blocked)
    (chart,) = state.rows(Kind.CHART, _POPULAR_CHART)
    items = unpacked(chart if shown.stock else chart[: enough * ENTRY.itemsize]).items
    items = _passing(state, items, shown)
    if len(items) >= n:
        return items[:n]
    if shown.stock:
        return _passing(state, shown.stock.chart(state, enough)[:enough], shown)[:n]
    return by_popularity(state, _passing(state, np.arange(state.size), shown), n)


def by_popularity(state: State, items: Array, n: int) -> Array:
    """The n most popular of these items, without those that have no events."""
    return items[best_first(items, state.popularity(items) + 1, n, state.ties)]


def _is_capped(state: State, item: Array) -> bool:
    """At pknn's cap less popular items tie with this one, and pages would overlap without them."""
    users, c = state.popularity(item).item(), state.settings.pknn.c
    everyone = max(state.user_count, 1)
    return background(users, everyone, c) < c * users / everyone


def _passing(state: State, items: Array, shown: Filter) -> Array:
    return items[shown.passes(items, state.size)]


class _Flags(threading.local):
    flags = np.zeros(0, np.bool_)


_scratch = _Flags()


def _among(items: Array, members: Array, size: int) -> Array:
    """As `np.isin`, without its sorting or a pass over the catalogue."""
    if len(_scratch.flags) < size:
        _scratch.flags = np.zeros(2 * size, np.bool_)
    flags = _scratch.flags
    flags[members] = True
    try:
        return flags[items]
    finally:
        flags[members] = False
