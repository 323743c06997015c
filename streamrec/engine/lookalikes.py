"""Lookalike rows: what was had around the same place by the users whose path there was like hers.

A transition row averages over everyone who had an item. Here each of them counts by how much of
her recent history lies around that item in their own. A second row asks the same lookalikes what
came next, and listens most to those who had her items in her order. Weights are integers, so that
no choice depends on the order of a sum.
"""

import math
from typing import NamedTuple

import numpy as np

from streamrec.engine.best import kth_best, put_best_unseen
from streamrec.engine.facts import Facts
from streamrec.engine.jit import Array, helper, kernel, scratch, tie_rank
from streamrec.engine.jobs import Computed
from streamrec.engine.ragged import Ragged
from streamrec.engine.timed import Sequences, place_in
from streamrec.events.batch import SECOND
from streamrec.models.state import LOOKALIKE_KINDS

# Her newest items that are compared, and the steps to either side in another's window.
_COMPARED, _REACH = 20, 20
# Candidates are the newest users of her newest few items.
_ANCHORS, _USERS_PER_ANCHOR, _CANDIDATES = 8, 400, 800
_LOOKALIKES, _KEPT, _KEPT_NEXT = 40, 30, 20
_ONE = 1 << 16
_STEP_BACK, _VISIT, _FADE = 0.85, 1800.0 * SECOND, 0.3
_BY_DISTANCE = np.rint(_ONE * 0.88 ** np.arange(_REACH + 1))
# For the second row, in which seconds count.
_STEP_BACK_NEXT, _MINUTE, _BURST = 0.95, 60.0 * SECOND, 30.0 * SECOND
_BY_SHIFT = np.rint(_ONE * 0.8 ** np.arange(_REACH + _COMPARED))
_STEPS = np.arange(-_REACH, _REACH + 1)
_BY_STEP = _ONE * _ONE * 0.85 ** abs(_STEPS) * np.where(_STEPS < 0, 0.3, 1)


class _Scratch(NamedTuple):
    hers: Array  # by item: its weight in her history
    backs: Array  # by item: how far back it is in her history
    by_back: Array  # its weight for the second row
    sums: Array  # by item
    touched: Array  # the items that have a sum
    listed: Array  # by user


class _Candidates(NamedTuple):
    users: Array
    places: Array  # of the anchor, in the windows' arrays
    likeness: Array


@helper
def _weigh_history(items: Array, times: Array, work: _Scratch) -> None:
    """Items of one moment, such as a basket, have no order and so weigh the same."""
    weight = weight_next = _ONE
    for back in range(min(len(items), _COMPARED)):
        at = len(items) - 1 - back
        if back and times[at] != times[at + 1]:
            gap = times[-1] - times[at]
            weight = int(_ONE * _STEP_BACK**back / (1 + gap / _VISIT) ** _FADE) + 1
            weight_next = int(_ONE * _STEP_BACK_NEXT**back / math.sqrt(1 + gap / _MINUTE)) + 1
        work.hers[items[at]], work.backs[items[at]] = weight, back
        work.by_back[back] = weight_next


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


@helper
def _choose(found: _Candidates, count: int, user_hashes: Array) -> int:
    """Moves the most alike to the front."""
    if count <= _LOOKALIKES:
        return count
    users, places, likeness = found
    ties, chosen = np.empty(count), 0
    for n in range(count):
        ties[n] = tie_rank(user_hashes[users[n]])
    least, last_tie = kth_best(likeness[:count], ties, np.int64(_LOOKALIKES))
    for n in range(count):
        if chosen < _LOOKALIKES and (
            likeness[n] > least or (likeness[n] == least and ties[n] <= last_tie)
        ):
            users[chosen], places[chosen], likeness[chosen] = users[n], places[n], likeness[n]
            chosen += 1
    return chosen


@helper
def _sum_around(facts: Sequences, found: _Candidates, count: int, work: _Scratch) -> int:
    """Both rows have the same items, which this lists."""
    listed = np.uint32(0)
    for n in range(count):
        low, high = _around(facts, found.users[n], found.places[n])
        for at in range(low, high):
            item = work.touched[listed] = facts.windows.keys[at]
            listed = np.uint32(listed + (work.sums[item] == 0))
            work.sums[item] += found.likeness[n] * _BY_DISTANCE[abs(at - found.places[n])]
    return int(listed)


@helper
def _sum_next(facts: Sequences, found: _Candidates, count: int, work: _Scratch) -> None:
    items, times = facts.windows.keys, facts.windows.values
    for n in range(count):
        place, match = found.places[n], 0.0
        low, high = _around(facts, found.users[n], place)
        # Where her newest item would lie in this window, had both taken the same steps.
        newest = place + work.backs[items[place]]
        for at in range(low, high):
            if work.hers[items[at]]:
                back = work.backs[items[at]]
                match += work.by_back[back] * _BY_SHIFT[abs(newest - back - at)]
        match = (match / _ONE / _ONE) ** 3
        for at in range(low, high):
            fade = math.sqrt(1 + abs(times[at] - times[place]) / _BURST)
            work.sums[items[at]] += int(match * _BY_STEP[at - place + _REACH] / fade) + 1


@kernel
def _fill(facts: Sequences, histories: Ragged, work: _Scratch, outs: tuple) -> None:
    """Writes each visitor's best unseen items, for each of `LOOKALIKE_KINDS`."""
    users, places = np.empty(_CANDIDATES, np.int64), np.empty(_CANDIDATES, np.int64)
    found, hashes = _Candidates(users, places, np.empty(_CANDIDATES)), facts.item_hashes
    for row, user in enumerate(histories.rows):
        start, stop = histories.offsets[row], histories.offsets[row + 1]
        items = histories.keys[start:stop]
        _weigh_history(items, histories.values[start:stop], work)
        count = _choose(found, _compare(facts, user, items, work, found), facts.user_hashes)
        touched = work.touched[: _sum_around(facts, found, count, work)]
        put_best_unseen(touched, work.sums, items, hashes, np.int64(_KEPT), outs[0], row)
        _sum_next(facts, found, count, work)
        put_best_unseen(touched, work.sums, items, hashes, np.int64(_KEPT_NEXT), outs[1], row)
        for item in items[-_COMPARED:]:
            work.hers[item] = work.backs[item] = 0


def lookalike_rows(facts: Facts, histories: Ragged) -> Computed:
    """For users with these histories, which the facts need not have yet."""
    work = _Scratch(
        scratch("hers", facts.item_numbers, np.int32),
        scratch("backs", facts.item_numbers, np.int8),
        np.empty(_COMPARED),
        scratch("own_sums", facts.item_numbers, np.float64),
        np.empty(_LOOKALIKES * len(_STEPS) + 1, np.uint32),
        scratch("compared", facts.user_numbers, np.bool_),
    )
    most = len(histories.rows) * _KEPT
    outs = tuple(Ragged.empty(histories.rows, most, np.float32) for _ in LOOKALIKE_KINDS)
    _fill(facts.sequences, histories, work, outs)
    rows = [out.trimmed() for out in outs]
    return [
        (kind, each._replace(values=each.values / _ONE / _ONE))
        for kind, each in zip(LOOKALIKE_KINDS, rows, strict=True)
    ]


def lookalike_costs(facts: Facts, histories: Ragged) -> Array:
    """About how many candidates each user has. No history may be empty."""
    newest = histories.keys[histories.offsets[1:] - 1]
    return np.minimum(3 * facts.timelines.size[newest], _CANDIDATES) + 20
