"""Lookalike rows: what was had around the same place by the users whose path there was like hers.

A transition row averages over everyone who had an item. Here each of them counts by how much of
her recent history lies around that item in their own. Weights are integers, so that the choice of
lookalikes does not depend on the order of a sum.
"""

from typing import NamedTuple

import numpy as np

from streamrec.engine.best import kth_best, put_best
from streamrec.engine.facts import Facts
from streamrec.engine.jit import Array, helper, kernel, scratch, tie_rank
from streamrec.engine.ragged import Ragged
from streamrec.engine.timed import Sequences, place_in
from streamrec.events.batch import SECOND

# Her newest items that are compared, and the steps to either side in another's window.
_COMPARED, _REACH = 20, 20
# Candidates are the newest users of her newest few items.
_ANCHORS, _USERS_PER_ANCHOR, _CANDIDATES = 8, 400, 800
_LOOKALIKES, _KEPT = 40, 30
_ONE = 1 << 16
_STEP_BACK, _VISIT, _FADE = 0.85, 1800.0 * SECOND, 0.3
_BY_DISTANCE = np.rint(_ONE * 0.88 ** np.arange(_REACH + 1))


class _Scratch(NamedTuple):
    hers: Array  # by item: its weight in her history
    sums: Array  # by item
    listed: Array  # by user


class _Candidates(NamedTuple):
    users: Array
    places: Array  # of the anchor, in the windows' arrays
    likeness: Array


@helper
def _weigh_history(items: Array, times: Array, hers: Array) -> None:
    """Items of one moment, such as a basket, have no order and so weigh the same."""
    weight = _ONE
    for back in range(min(len(items), _COMPARED)):
        at = len(items) - 1 - back
        if back and times[at] != times[at + 1]:
            fade = (1 + (times[-1] - times[at]) / _VISIT) ** _FADE
            weight = int(_ONE * _STEP_BACK**back / fade) + 1
        hers[items[at]] = weight


@helper
def _around(facts: Sequences, user: int, place: int) -> tuple[int, int]:
    start = facts.windows.start[user]
    return max(start, place - _REACH), min(start + facts.windows.size[user], place + _REACH + 1)


@helper
def _compare(facts: Sequences, user: int, items: Array, work: _Scratch, found: _Candidates) -> int:
    """Lists the candidates, each at the newest of her items that brings them up."""
    timelines, windows = facts.timelines, facts.windows
    count = taken = 0
    for back in range(min(len(items), _ANCHORS)):
        anchor = items[len(items) - 1 - back]
        users = min(timelines.size[anchor], _USERS_PER_ANCHOR, _CANDIDATES - taken)
        end, taken = timelines.start[anchor] + timelines.size[anchor], taken + users
        for at in range(end - users, end):
            other = np.int64(timelines.keys[at])
            if other != user and not work.listed[other]:
                work.listed[other] = True
                place = place_in(windows, other, anchor, timelines.values[at])
                low, high = _around(facts, other, place)
                likeness = 0
                for item in windows.keys[low:high]:
                    likeness += work.hers[item]
                found.users[count], found.places[count] = other, place
                found.likeness[count] = likeness
                count += 1
    for other in found.users[:count]:
        work.listed[other] = False
    return count


@kernel
def _fill(facts: Sequences, histories: Ragged, work: _Scratch, out: Ragged) -> None:
    """Writes each visitor's best unseen items."""
    users, places = np.empty(_CANDIDATES, np.int64), np.empty(_CANDIDATES, np.int64)
    found, ties = _Candidates(users, places, np.empty(_CANDIDATES)), np.empty(_CANDIDATES)
    most, sums = _LOOKALIKES * (2 * _REACH + 1) + 1, work.sums
    touched, values = np.empty(most, np.uint32), np.empty(most)
    for row, user in enumerate(histories.rows):
        start, stop = histories.offsets[row], histories.offsets[row + 1]
        items = histories.keys[start:stop]
        _weigh_history(items, histories.values[start:stop], work.hers)
        count = _compare(facts, user, items, work, found)
        least = last_tie = 0.0
        if count > _LOOKALIKES:
            for n in range(count):
                ties[n] = tie_rank(facts.user_hashes[users[n]])
            least, last_tie = kth_best(found.likeness[:count], ties, np.int64(_LOOKALIKES))
        listed = np.uint32(0)
        for n, likeness in enumerate(found.likeness[:count]):
            if likeness > least or (likeness == least and ties[n] <= last_tie):
                low, high = _around(facts, users[n], places[n])
                for at in range(low, high):
                    item = touched[listed] = facts.windows.keys[at]
                    listed = np.uint32(listed + (sums[item] == 0))
                    sums[item] += likeness * _BY_DISTANCE[abs(at - places[n])]
        for item in items:
            sums[item] = work.hers[item] = 0
        unseen = np.uint32(0)
        for item in touched[:listed]:
            touched[unseen], values[unseen] = item, sums[item] / _ONE / _ONE
            unseen = np.uint32(unseen + (sums[item] > 0))
            sums[item] = 0
        put_best(touched[:unseen], values[:unseen], facts.item_hashes, np.int64(_KEPT), out, row)


def lookalike_rows(facts: Facts, histories: Ragged) -> Ragged:
    """For users with these histories, which the facts need not have yet."""
    work = _Scratch(
        scratch("hers", facts.item_numbers, np.int32),
        scratch("lookalike_sums", facts.item_numbers, np.float64),
        scratch("compared", facts.user_numbers, np.bool_),
    )
    out = Ragged.empty(histories.rows, len(histories.rows) * _KEPT, np.float32)
    _fill(facts.sequences, histories, work, out)
    return out.trimmed()


def lookalike_costs(facts: Facts, histories: Ragged) -> Array:
    """About how many candidates each user has. No history may be empty."""
    newest = histories.keys[histories.offsets[1:] - 1]
    return np.minimum(3 * facts.timelines.size[newest], _CANDIDATES) + 20
