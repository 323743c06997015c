"""Transition rows: what came shortly after an item, shortly before it, and in the same visit.

A row is summed afresh from the item's timeline and its users' windows, so late events and
removals need no bookkeeping. Sums are fixed-point integers, and so do not depend on the order.
"""

from typing import NamedTuple

import numpy as np

from streamrec.engine.best import put_best
from streamrec.engine.facts import Facts
from streamrec.engine.jit import Array, kernel, scratch
from streamrec.engine.ragged import Ragged
from streamrec.engine.timed import Sequences, place_in
from streamrec.events.batch import SECOND
from streamrec.models.settings import NextSettings
from streamrec.models.state import TRANSITION_KINDS, Kind

_ONE = 1 << 32
# Two items are together by this much for each step between them, and half as much at this gap.
TOGETHER_DECAY, TOGETHER_GAP = 0.9, 1800.0 * SECOND


class _Recipe(NamedTuple):
    step_weights: Array
    together_weights: Array
    shrink: float
    keep: int
    max_users: int


@kernel
def _fill(facts: Sequences, recipe: _Recipe, outs: tuple, sums: Array) -> None:
    """Writes each source's best transitions, of each of `TRANSITION_KINDS`."""
    timelines, windows, _, item_hashes = facts
    step_weights, together_weights, shrink, keep, max_users = recipe
    touched, items = np.empty(len(sums) + 1, np.uint32), np.empty(len(sums) + 1, np.uint32)
    values = np.empty(len(sums) + 1, np.float64)
    for row, source in enumerate(outs[0].rows):
        users = min(timelines.size[source], max_users) if max_users else timelines.size[source]
        end, count = timelines.start[source] + timelines.size[source], np.uint32(0)
        for at in range(end - users, end):
            user, first = timelines.keys[at], timelines.values[at]
            start, stop = windows.start[user], windows.start[user] + windows.size[user]
            place = place_in(windows, user, np.uint32(source), first)
            for way in range(2):
                reach, step = (place - start, -1) if way else (stop - place - 1, 1)
                for distance in range(min(reach, len(step_weights))):
                    other = np.uint64(place + step * (distance + 1))
                    item, gap = windows.keys[other], abs(windows.values[other] - first)
                    touched[count] = item
                    count = np.uint32(count + (sums[item, 2] == 0))
                    sums[item, way] += step_weights[distance]
                    # Rounded up, since a sum of 0 means that the item is not listed yet.
                    sums[item, 2] += int(together_weights[distance] / (TOGETHER_GAP + gap)) + 1
        scale = 1 / _ONE / (users + shrink)
        for kind in range(len(outs)):
            listed = np.uint32(0)
            for item in touched[:count]:
                items[listed], values[listed] = item, sums[item, kind] * scale
                listed = np.uint32(listed + (sums[item, kind] > 0))
                sums[item, kind] = 0
            put_best(items[:listed], values[:listed], item_hashes, keep, outs[kind], row)


def transition_rows(
    facts: Facts, settings: NextSettings, sources: Array
) -> list[tuple[Kind, Ragged]]:
    """The forward, the backward and the together row of each source."""
    distances = np.arange(settings.steps)
    recipe = _Recipe(
        np.rint(settings.decay**distances * _ONE).astype(np.int64),
        TOGETHER_DECAY**distances * _ONE * TOGETHER_GAP,
        float(settings.shrink),
        settings.keep,
        settings.max_users,
    )
    most = np.minimum(facts.timelines.size[sources] * 2 * settings.steps, settings.keep).sum()
    outs = tuple(Ragged.empty(sources, int(most), np.float32) for _ in TRANSITION_KINDS)
    # A fourth column keeps an item's sums within one cache line.
    sums = scratch("transitions", 4 * facts.item_numbers, np.int64).reshape(-1, 4)
    _fill(facts.sequences, recipe, outs, sums)
    return [(kind, rows.trimmed()) for kind, rows in zip(TRANSITION_KINDS, outs, strict=True)]
