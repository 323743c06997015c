"""Trending: first interactions, each weighted exp(−age / time constant).

The constant is the shortest of a fixed ladder that still sees enough events. So a busy shop is
judged by its last hour, and a log of years by its last weeks.
"""

from functools import lru_cache

from streamrec.models.rows import Array, Row, Scores, unpacked
from streamrec.models.signals import CHARTS
from streamrec.models.state import Kind, State, Visitor

_LADDER = list(range(1, len(CHARTS)))
# Enough is this many events, or in a small log this share of those that the longest one sees.
_ENOUGH_EVENTS, _ENOUGH_SHARE = 1000, 0.05


def chosen_chart(state: State) -> tuple[str, Row]:
    charts = dict(zip(CHARTS[1:], state.rows(Kind.CHART, _LADDER), strict=True))
    if name := state.settings.trending.time_constant:
        return name, charts[name]
    enough = min(_ENOUGH_EVENTS, _ENOUGH_SHARE * _total(charts[CHARTS[-1]]))
    return next((name, chart) for name, chart in charts.items() if _total(chart) >= enough)


def score(state: State, visitor: Visitor, popular: Array) -> Scores:
    return unpacked(chosen_chart(state)[1])


@lru_cache(2 * len(CHARTS))
def _total(chart: Row) -> float:
    return float(unpacked(chart).values.sum())
