"""Blend: a learned mix of the other models' signals.

    score(i) = boost(i) · Σ weight(s) · signal(s, i) / total(s)

Each signal is scaled to sum to 1 over all items. The boost is a product of powers of the item's
popularity and trends. Weights and powers depend on the length of the history and on how lately
the visitor acted. Only her newest 12 items are used, so the cost does not grow with the history.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from streamrec.models.parts import Part, weight_in
from streamrec.models.rows import (
    ENTRY,
    Array,
    Row,
    Scores,
    all_items,
    distinct,
    is_dense,
    sizes_of,
    sum_by_item,
    unpacked,
)
from streamrec.models.signals import BOOSTS, CHART_SIGNALS, CHARTS, ROW_SIGNALS, USER_SIGNALS
from streamrec.models.state import ITEM_KINDS, POPULAR_KEPT, USER_KINDS, Kind, State, Visitor
from streamrec.models.weights import Weights, situation

# Looking further back than this only costs time.
NEWEST = 12
NEIGHBOUR_SIGNALS = 3  # the first of ROW_SIGNALS
PERSONAL = len(ROW_SIGNALS) + len(USER_SIGNALS)
_ALL_CHARTS = list(range(len(CHARTS)))
_TINY = 1e-200
_NO_ENTRY = bytes(ENTRY.itemsize)


class Trends(NamedTuple):
    """The items that are on any chart: by chart their share, and by boost its logarithm."""

    items: Array
    shares: Array
    boosts: Array


class Stack(NamedTuple):
    """A visitor's rows back to back. By signal, `profiles` weigh them, and `totals` sum that."""

    entries: Scores
    sizes: Array
    profiles: Array
    totals: Array


class _Plan(NamedTuple):
    """What all visitors in one situation share. `prior` and `boost` are by item of the trends."""

    weights: Array
    prior: Array
    boost: Array


class Mixer:
    """Holds what does not depend on the visitor, for as long as weights and charts stay."""

    def __init__(self, state: State, weights: Weights, charts: list[Row]) -> None:
        self.weights, self.charts = weights, charts
        self.trends = _trends(tuple(charts), state.settings.trending.keep)
        settings = state.settings
        self._profiles = _profiles(settings.recent.decay, settings.next.decay, settings.next.steps)
        self._plans: dict[int, _Plan] = {}
        self._dense: dict[int, tuple[Array, Array]] = {}

    @staticmethod
    def of(state: State) -> "Mixer":
        weights, charts = state.weights(), state.rows(Kind.CHART, _ALL_CHARTS)
        held = state.mixer
        if held is None or held.weights is not weights or held.charts != charts:
            held = state.mixer = Mixer(state, weights, charts)
        return held

    def plan(self, situation: int) -> _Plan:
        if situation not in self._plans:
            weights, powers = self.weights.at(situation)
            prior = weights[PERSONAL:] @ self.trends.shares
            boost = np.exp(powers @ self.trends.boosts)
            self._plans[situation] = _Plan(weights[:PERSONAL], prior, boost)
        return self._plans[situation]

    def dense(self, situation: int, size: int) -> tuple[Array, Array]:
        """The plan's prior and boost, for every item number."""
        if situation not in self._dense or len(self._dense[situation][0]) != size:
            plan, prior, boost = self.plan(situation), np.zeros(size), np.ones(size)
            prior[self.trends.items], boost[self.trends.items] = plan.prior, plan.boost
            self._dense[situation] = prior, boost
        return self._dense[situation]

    def stack(self, state: State, visitor: Visitor) -> Stack:
        newest = visitor.newest(NEWEST).tolist()
        rows = _rows_of(state, visitor, newest)
        sizes, profiles = sizes_of(rows), self._profiles[len(newest)]
        # The padding gives empty rows at the end a place to start.
        items, weights = unpacked(b"".join([*rows, _NO_ENTRY]))
        totals = np.add.reduceat(weights, np.add.accumulate(sizes) - sizes) * np.sign(sizes)
        return Stack(
            Scores(items[:-1], weights[:-1]), sizes, profiles, profiles.dot(totals) + _TINY
        )


def score(state: State, visitor: Visitor, popular: Array) -> Scores:
    mixer, now = Mixer.of(state), situation(visitor)
    plan, ((items, weights), sizes, profiles, totals) = mixer.plan(now), mixer.stack(state, visitor)
    weights *= (plan.weights / totals).dot(profiles).repeat(sizes)
    if is_dense(state.size, len(weights) + len(plan.boost)):
        prior, boost = mixer.dense(now, state.size)
        sums = prior.copy()
        np.add.at(sums, items, weights)
        sums *= boost
        return Scores(all_items(state.size), sums)
    scores = sum_by_item(state.size, Scores(items, weights), Scores(mixer.trends.items, plan.prior))
    scores.values[len(scores.values) - len(plan.boost) :] *= plan.boost
    return scores


def prepare(state: State, visitors: list[Visitor]) -> None:
    newest = np.concatenate([visitor.newest(NEWEST) for visitor in visitors])
    state.item_rows(distinct(newest, state.size)[0].tolist())


def parts(state: State, visitor: Visitor, item: int) -> list[Part]:
    mixer, now, newest = Mixer.of(state), situation(visitor), visitor.newest(NEWEST).tolist()
    (places,) = (mixer.trends.items == item).nonzero()
    weights = mixer.weights.at(now)[0] * mixer.plan(now).boost[places].prod()
    stack, in_rows = mixer.stack(state, visitor), _rows_of(state, visitor, newest)
    amounts = stack.profiles * [weight_in(row, item) for row in in_rows]
    amounts *= (weights[:PERSONAL] / stack.totals)[:, None]
    sources = newest * len(ITEM_KINDS) + [None] * len(USER_KINDS)
    found = [
        Part(name, amount, source)
        for name, by_row in zip((*ROW_SIGNALS, *USER_SIGNALS), amounts.tolist(), strict=True)
        for amount, source in zip(by_row, sources, strict=True)
    ]
    shared = weights[PERSONAL:] * mixer.trends.shares[:, places].sum(axis=1)
    return found + list(map(Part, CHART_SIGNALS, shared.tolist()))


def _rows_of(state: State, visitor: Visitor, newest: list[int]) -> list[Row]:
    return [*state.item_rows(newest), visitor.decay, visitor.lookalike]


@lru_cache(16)
def _profiles(recent: float, onward: float, steps: int) -> list[Array]:
    """By the number of her newest items: what each of her rows weighs in each personal signal."""
    signals = (
        *((Kind.NEIGHBOURS, decay, NEWEST) for decay in (1.0, recent, 0.4)),
        *((Kind.FORWARD, decay, steps) for decay in (onward, 0.3)),
        *((Kind.BACKWARD, decay, steps) for decay in (onward, 0.3)),
        *((Kind.TOGETHER, decay, steps) for decay in (0.9, 0.4)),
        *((kind, 1.0, 1) for kind in USER_KINDS),
    )
    profiles = []
    for length in range(NEWEST + 1):
        kinds = np.append(np.repeat(ITEM_KINDS, length), USER_KINDS)
        back = np.append(np.tile(np.arange(length), len(ITEM_KINDS)), [0] * len(USER_KINDS))
        by_signal = [(kinds == k) * (back < depth) * decay**back for k, decay, depth in signals]
        profiles.append(np.array(by_signal))
    return profiles


@lru_cache(2)
def _trends(charts: tuple[Row, ...], keep: int) -> Trends:
    sizes, (listed, weights) = sizes_of(charts), unpacked(b"".join(charts))
    items, places = distinct(listed, int(listed.max(initial=0)) + 1)
    values = np.zeros((len(charts), len(items)))
    values[np.repeat(_ALL_CHARTS, sizes), places] = weights
    boosts, ends = [], sizes.cumsum()
    for name, offset in BOOSTS.items():
        number = CHARTS.index(name)
        # An item that has just missed a full chart is treated like the last one on it.
        full = sizes[number] == (keep if number else POPULAR_KEPT)
        floor = weights[ends[number] - 1] if full else 0.0
        boosts.append(np.log((np.maximum(values[number], floor) + offset) / (floor + offset)))
    return Trends(items, values / (values.sum(axis=1, keepdims=True) + _TINY), np.array(boosts))
