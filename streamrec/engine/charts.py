"""The lists that are the same for everyone: the most popular items, and the trending ones."""

import numpy as np

from streamrec.engine.facts import FactChanges, Facts
from streamrec.engine.jit import Array, grown
from streamrec.engine.ragged import Ragged, offsets_of
from streamrec.models.rows import best_first
from streamrec.models.signals import TIME_CONSTANTS
from streamrec.models.state import POPULAR_KEPT
from streamrec.models.ties import tie_rank

_TIME_CONSTANTS = np.array(list(TIME_CONSTANTS.values()), np.float64)
_LEAST_SCORE = 1e-35


class Charts:
    """Keeps log Σ exp(first time / constant) for each item, which time does not change."""

    def __init__(self, facts: Facts, keep: int) -> None:
        self._facts, self._keep = facts, keep
        self._levels = np.zeros((0, len(_TIME_CONSTANTS)))
        # Subtracting would leave rounding errors behind, so an item that lost users is recounted.
        self._to_recount = np.zeros(0, np.bool_)

    def notice(self, changes: FactChanges) -> None:
        self._grow()
        self._to_recount[changes.left.rows] = True
        self._add(changes.joined)

    def rows(self) -> Ragged:
        """One row for each name in `CHARTS`, best first."""
        facts = self._facts
        self._grow()
        self._recount()
        popularity = facts.popularity(slice(facts.item_numbers))
        charts = [self._best(popularity, 0, POPULAR_KEPT)]
        for levels, constant in zip(self._levels.T, _TIME_CONSTANTS, strict=True):
            scores = np.exp(levels[: facts.item_numbers] - facts.now / constant).astype(np.float32)
            charts.append(self._best(scores, _LEAST_SCORE, self._keep))
        items, scores = zip(*charts, strict=True)
        offsets = offsets_of(np.array([len(chart) for chart in items]))
        keys, values = np.concatenate(items).astype(np.uint32), np.concatenate(scores)
        return Ragged(np.arange(len(charts)), offsets, keys, values)

    def _grow(self) -> None:
        self._levels = grown(self._levels, self._facts.item_numbers, -np.inf)
        self._to_recount = grown(self._to_recount, self._facts.item_numbers)

    def _best(self, scores: Array, floor: float, keep: int) -> tuple[Array, Array]:
        items = (scores > floor).nonzero()[0]
        hashes = self._facts.items.hashes
        items = items[best_first(items, scores[items], keep, lambda tied: tie_rank(hashes[tied]))]
        return items, scores[items].astype(np.float32)

    def _recount(self) -> None:
        items = self._to_recount.nonzero()[0]
        self._to_recount[items] = False
        self._levels[items] = -np.inf
        timelines = self._facts.timelines
        self._add(timelines.get(items[timelines.size[items] > 0]))

    def _add(self, timelines: Ragged) -> None:
        if not len(timelines.rows):
            return
        newest = timelines.values[timelines.offsets[1:] - 1]
        ages = newest.repeat(timelines.sizes) - timelines.values
        # The floor changes no sum, whose newest term is 1, and keeps exp on its fast path.
        sums = [
            np.add.reduceat(np.exp(np.maximum(ages / -constant, -60)), timelines.offsets[:-1])
            for constant in _TIME_CONSTANTS
        ]
        levels = np.log(sums).T + newest[:, None] / _TIME_CONSTANTS
        self._levels[timelines.rows] = np.logaddexp(self._levels[timelines.rows], levels)
