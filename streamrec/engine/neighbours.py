"""Neighbour rows of the probabilistic kNN. The symbols are those of `models/pknn.py`.

Neighbours are chosen per target i but read per source j. Instead of keeping a transposed table,
each target keeps only its threshold, the bound of its k-th neighbour. Row j is then the items in
j's count row whose threshold j reaches, so any one row can be refreshed by itself.
"""

import math
from typing import NamedTuple

import numpy as np

from streamrec.engine.best import kth_best, kth_largest
from streamrec.engine.bounds import Grid, estimate, make_grid, sharpened
from streamrec.engine.facts import Facts
from streamrec.engine.jit import Array, grown, helper, kernel, pair_hash, tie_rank
from streamrec.engine.ragged import Ragged
from streamrec.engine.table import Rows
from streamrec.models import pknn
from streamrec.models.settings import PknnSettings

_background = helper(pknn.background)
_influence = helper(pknn.influence)


class _Items(NamedTuple):
    users: Array
    hashes: Array
    # The odds and the tie of each target's k-th neighbour: 0 takes all, and infinity none.
    thresholds: Array
    ties: Array


@kernel
def _find_thresholds(counts: Rows, targets: Array, items: _Items, grid: Grid, k: int) -> None:
    """Sets the threshold of each target."""
    priors = grid.a, grid.b, grid.q, grid.error
    for target in targets:
        start, size = counts.start[target], counts.size[target]
        if size <= k:
            items.thresholds[target] = 0.0
            continue
        sources, shared = counts.keys[start : start + size], counts.values[start : start + size]
        cells, odds = np.empty(size, np.uint32), np.empty(size, np.float64)
        # Thresholds move slowly, so most cells can be passed over at a glance.
        floor = 0.9 * items.thresholds[target]
        while True:
            count = np.uint32(0)
            for n in range(size):
                hits = np.uint32(shared[n])
                cells[count] = n
                misses = items.users[sources[n]] - hits
                count = np.uint32(count + (grid.ceiling[hits] >= floor * (misses + grid.b)))
            for n in range(count):
                hits = np.uint32(shared[cells[n]])
                odds[n] = estimate(grid, hits, np.uint32(items.users[sources[cells[n]]] - hits))
            rival = kth_largest(odds[:count], k) if count >= k else 0.0
            if rival >= floor * (1 + 3 * grid.error):
                break
            floor = 0.9 * rival
        ties = np.empty(count, np.float64)
        close, rank = 0, k
        for n in range(count):
            source, both = sources[cells[n]], np.int64(shared[cells[n]])
            if abs(odds[n] - rival) > 3 * grid.error * rival:
                rank -= odds[n] > rival
                continue
            odds[close] = sharpened(odds[n], both, items.users[source] - both, rival, priors)
            ties[close] = tie_rank(pair_hash(items.hashes[source], items.hashes[target]))
            close += 1
        items.thresholds[target], items.ties[target] = kth_best(odds[:close], ties[:close], rank)


@kernel
def _fill_rows(counts: Rows, items: _Items, grid: Grid, weighing: tuple, out: Ragged) -> None:
    """Writes, for each source, the targets that it is a neighbour of, with −log(1 − x)."""
    b2, c, user_count = weighing
    priors = grid.a, grid.b, grid.q, grid.error
    end = 0
    for row, source in enumerate(out.rows):
        users, start = items.users[source], counts.start[source]
        targets = counts.keys[start : start + counts.size[source]]
        shared = counts.values[start : start + counts.size[source]]
        estimated, rough = np.uint32(0), 0.0
        weighed, weight = (np.uint32(0), 0), 0.0
        for n in range(len(targets)):
            target, hits = targets[n], np.uint32(shared[n])
            threshold, misses = items.thresholds[target], users - hits
            if grid.ceiling[hits] < threshold * (misses + grid.b):
                continue
            # In the long tail, most cells are like the one before.
            if estimated != hits:
                estimated, rough = hits, estimate(grid, hits, np.uint32(misses))
            odds = sharpened(rough, np.int64(hits), misses, threshold, priors)
            tie = tie_rank(pair_hash(items.hashes[source], items.hashes[target]))
            if odds > threshold or (odds == threshold and tie <= items.ties[target]):
                if weighed != (hits, items.users[target]):
                    weighed = hits, items.users[target]
                    y = _background(items.users[target], user_count, c)
                    weight = -math.log1p(-_influence(hits, misses, y, grid.a, b2))
                out.keys[end], out.values[end] = target, weight
                end += weight > 0
        out.offsets[row + 1] = end


class Neighbours:
    def __init__(self, facts: Facts, settings: PknnSettings) -> None:
        self._facts, self._settings = facts, settings
        self._thresholds = np.zeros(0)
        self._ties = np.zeros(0)
        self._grid = make_grid(settings, 0)

    def notice(self, items: Array) -> None:
        """Makes room for new items, and for the popularity that `items` now have."""
        facts = self._facts
        self._thresholds = grown(self._thresholds, facts.item_numbers)
        self._ties = grown(self._ties, facts.item_numbers)
        if facts.shard.of > 1:
            self._thresholds[: facts.item_numbers][~facts.owned_items] = np.inf
        most = int(facts.timelines.size[items].max(initial=0))
        if most >= len(self._grid.place):
            self._grid = make_grid(self._settings, 4 * most)

    def find_thresholds(self, targets: Array) -> None:
        facts = self._facts
        targets = targets[facts.owned_items[targets]]
        facts.counts.fold(targets)
        _find_thresholds(facts.counts.view, targets, self._items(), self._grid, self._settings.k)

    def rows(self, sources: Array) -> Ragged:
        """Exact if every threshold is current; else a few targets near the cut may be off."""
        counts = self._facts.counts
        counts.fold(sources)
        out = Ragged.empty(sources, int(counts.size[sources].sum()), np.float32)
        weighing = float(self._settings.b2), float(self._settings.c), self._facts.user_count
        _fill_rows(counts.view, self._items(), self._grid, weighing, out)
        return out.trimmed()

    def _items(self) -> _Items:
        facts = self._facts
        return _Items(facts.timelines.size, facts.items.hashes, self._thresholds, self._ties)
