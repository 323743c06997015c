"""Transition rows: what came shortly after an item, and shortly before it.

A row is summed afresh from the item's timeline and its users' windows, so late events and
removals need no bookkeeping. Sums are fixed-point integers, and so do not depend on the order.
"""

from typing import NamedTuple

import numpy as np

from streamrec.engine.best import put_best
from streamrec.engine.facts import Facts
from streamrec.engine.jit import Array, kernel, scratch
from streamrec.engine.ragged import Ragged
from streamrec.engine.table import Rows
from streamrec.engine.timed import place_of
from streamrec.models.settings import NextSettings

_ONE = 1 << 32


class _Sequences(NamedTuple):
    timelines: Rows
    windows: Rows
    user_hashes: Array
    item_hashes: Array


@kernel
def _fill(facts: _Sequences, weights: Array, cut: tuple, both: tuple, sums: Array) -> None:
    """Writes each source's best transitions: forward to `both[0]`, backward to `both[1]`."""
    timelines, windows, user_hashes, item_hashes = facts
    shrink, keep = cut
    touched, values = np.empty(len(sums) + 1, np.uint32), np.empty(len(sums), np.float64)
    for row, source in enumerate(both[0].rows):
        start, users = timelines.start[source], timelines.size[source]
        places = np.empty(users, np.int64)
        for n in range(users):
            user, first = timelines.keys[start + n], timelines.values[start + n]
            places[n] = place_of(
                windows, np.int64(user), np.uint32(source), first, user_hashes[user], item_hashes
            )
        for way in range(2):
            count, step = np.uint32(0), 1 - 2 * way
            for n in range(users):
                user = timelines.keys[start + n]
                before = places[n] - windows.start[user]
                reach = before if way else windows.size[user] - before - 1
                for distance in range(min(reach, len(weights))):
                    item = windows.keys[np.uint64(places[n] + step * (distance + 1))]
                    touched[count] = item
                    count = np.uint32(count + (sums[item] == 0))
                    sums[item] += weights[distance]
            for n in range(count):
                values[n] = sums[touched[n]] / _ONE / (users + shrink)
                sums[touched[n]] = 0
            put_best(touched[:count], values[:count], item_hashes, keep, both[way], row)


def transition_rows(facts: Facts, settings: NextSettings, sources: Array) -> tuple[Ragged, Ragged]:
    """The forward and the backward row of each source."""
    weights = np.rint(settings.decay ** np.arange(settings.steps) * _ONE).astype(np.int64)
    most = int(np.minimum(facts.timelines.size[sources] * settings.steps, settings.keep).sum())
    both = Ragged.empty(sources, most, np.float32), Ragged.empty(sources, most, np.float32)
    sequences = _Sequences(
        facts.timelines.view, facts.windows.view, facts.users.hashes, facts.items.hashes
    )
    sums = scratch("transitions", facts.item_numbers, np.int64)
    _fill(sequences, weights[weights > 0], (float(settings.shrink), settings.keep), both, sums)
    return both[0].trimmed(), both[1].trimmed()
