"""Blend: a learned mix of the other models' signals.

    score(i) = boost(i) · Σ weight(s) · signal(s, i) / total(s)

Each signal is scaled to sum to 1 over all items. The boost is a product of powers of the item's
popularity, its trends, and the nearness of its id to hers. Weights and powers depend on the
visitor's situation. Only her newest 12 items are used, so the cost does not grow with the history.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from streamrec.models.parts import Part, weight_in
from streamrec.models.rows import (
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
from streamrec.models.stack import NEWEST, PERSONAL, SIBLINGS, TINY, rows_of, stack_of
from streamrec.models.state import ITEM_KINDS, POPULAR_KEPT, USER_KINDS, Kind, State, Visitor
from streamrec.models.weights import Weights

_ALL_CHARTS = list(range(len(CHARTS)))


class Trends(NamedTuple):
    """The items that are on any chart: by chart their share, and by boost its logarithm."""

    items: Array
    shares: Array
    boosts: Array


class _Plan(NamedTuple):
    """What all visitors in one situation share. `prior` and `boost` are by item of the trends."""

    weights: Array
    prior: Array
    boost: Array
    sibling_power: float


class Mixer:
    """Holds what does not depend on the visitor, for as long as weights and charts stay."""

    def __init__(self, state: State, weights: Weights, charts: list[Row]) -> None:
        self.weights, self.charts = weights, charts
        self.trends = _trends(tuple(charts), state.settings.trending.keep)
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
            boost = np.exp(powers[:-1] @ self.trends.boosts)
            self._plans[situation] = _Plan(weights[:PERSONAL], prior, boost, powers[-1])
        return self._plans[situation]

    def dense(self, situation: int, size: int) -> tuple[Array, Array]:
        """The plan's prior and boost, for every item number."""
        if situation not in self._dense or len(self._dense[situation][0]) != size:
            plan, prior, boost = self.plan(situation), np.zeros(size), np.ones(size)
            prior[self.trends.items], boost[self.trends.items] = plan.prior, plan.boost
            self._dense[situation] = prior, boost
        return self._dense[situation]


def score(state: State, visitor: Visitor, popular: Array) -> Scores:
    # Rows come first, since one fetch brings changed weights and charts along with them.
    (items, weights), sizes, profiles, totals, now = stack = stack_of(state, visitor)
    mixer = Mixer.of(state)
    plan = mixer.plan(now)
    siblings, lifts = stack.siblings()
    weights *= (plan.weights / totals).dot(profiles).repeat(sizes)
    if is_dense(state.size, len(weights) + len(plan.boost)):
        prior, boost = mixer.dense(now, state.size)
        listed, places, sums = all_items(state.size), items, prior.copy()
        np.add.at(sums, places, weights)
        sums *= boost
    else:
        charted = Scores(mixer.trends.items, plan.prior)
        (listed, sums), places = sum_by_item(state.size, stack.entries, charted)
        sums[len(sums) - len(plan.boost) :] *= plan.boost
    np.multiply.at(sums, places[siblings], np.exp(lifts * plan.sibling_power))
    return Scores(listed, sums)


def prepare(state: State, visitors: list[Visitor]) -> None:
    newest = np.concatenate([visitor.newest(NEWEST) for visitor in visitors])
    state.item_rows(distinct(newest, state.size)[0].tolist())


def parts(state: State, visitor: Visitor, item: int) -> list[Part]:
    mixer, newest = Mixer.of(state), visitor.newest(NEWEST).tolist()
    (places,) = (mixer.trends.items == item).nonzero()
    stack, in_rows = stack_of(state, visitor), rows_of(state, visitor, newest)
    amounts = stack.profiles * [weight_in(row, item) for row in in_rows]
    plan = mixer.plan(stack.situation)
    boost = plan.boost[places].prod() * np.exp(plan.sibling_power * amounts[SIBLINGS].sum())
    weights = mixer.weights.at(stack.situation)[0] * boost
    amounts *= (weights[:PERSONAL] / stack.totals)[:, None]
    sources = newest * len(ITEM_KINDS) + [None] * len(USER_KINDS)
    found = [
        Part(name, amount, source)
        for name, by_row in zip((*ROW_SIGNALS, *USER_SIGNALS), amounts.tolist(), strict=True)
        for amount, source in zip(by_row, sources, strict=True)
    ]
    shared = weights[PERSONAL:] * mixer.trends.shares[:, places].sum(axis=1)
    return found + list(map(Part, CHART_SIGNALS, shared.tolist()))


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
    return Trends(items, values / (values.sum(axis=1, keepdims=True) + TINY), np.array(boosts))
