"""Trending: first interactions, each weighted exp(−age / time constant).

The constant is the shortest of a fixed ladder that still sees enough events. So a busy shop is
judged by its last hour, and a log of years by its last weeks.
"""

import numpy as np

from streamrec.models.signals import CHARTS
from streamrec.models.state import Array, Kind, Row, Scores, State, Visitor

_LADDER = np.arange(1, len(CHARTS))
# Enough is this many events, or in a small log this share of those that the longest one sees.
_ENOUGH_EVENTS, _ENOUGH_SHARE = 1000, 0.05


def chosen_chart(state: State) -> tuple[str, Row]:
    charts = dict(zip(CHARTS[1:], state.rows(Kind.CHART, _LADDER), strict=True))
    if name := state.settings.trending.time_constant:
        return name, charts[name]
    enough = min(_ENOUGH_EVENTS, _ENOUGH_SHARE * charts[CHARTS[-1]].total)
    return next((name, chart) for name, chart in charts.items() if chart.total >= enough)


def score(state: State, visitor: Visitor, popular: Array) -> Scores:
    _, chart = chosen_chart(state)
    return Scores(chart.items, chart.weights.copy())
