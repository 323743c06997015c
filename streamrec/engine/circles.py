"""Circle rows: what the users who share her items have had lately, wherever they are by now.

It is a trending chart of her own. Weights are integers, so that no order of a sum breaks a tie.
"""

import math

import numpy as np

from streamrec.engine.best import put_best_unseen
from streamrec.engine.facts import Facts
from streamrec.engine.jit import Array, helper, kernel, scratch
from streamrec.engine.ragged import Ragged
from streamrec.engine.table import Rows
from streamrec.engine.timed import Sequences
from streamrec.events.batch import DAY

# Her circle is the newest users of her newest items. Of each of them, the newest few items count.
_ANCHORS, _USERS_PER_ANCHOR, _ITEMS_PER_USER = 20, 60, 4
_KEPT = 30
_ONE = 1 << 16
_HALVING_AGE = 7.0 * DAY


@helper
def _gather(timelines: Rows, user: int, items: Array, shared: Array, circle: Array) -> int:
    """Lists her circle, and sums what each shares with her. A rare item says more."""
    count = np.uint32(0)
    for anchor in items[-_ANCHORS:]:
        users = timelines.size[anchor]
        end, weight = timelines.start[anchor] + users, int(_ONE * (users + 3) ** -0.3)
        for other in timelines.keys[end - min(users, _USERS_PER_ANCHOR) : end]:
            if other != user:
                circle[count] = other
                count = np.uint32(count + (shared[other] == 0))
                shared[other] += weight
    return int(count)


@kernel
def _fill(
    facts: Sequences, histories: Ragged, now: int, shared: Array, sums: Array, out: Ragged
) -> None:
    """Writes each visitor's best unseen items."""
    windows, circle = facts.windows, np.empty(_ANCHORS * _USERS_PER_ANCHOR + 1, np.uint32)
    touched = np.empty(len(circle) * _ITEMS_PER_USER, np.uint32)
    for row, user in enumerate(histories.rows):
        items = histories.keys[histories.offsets[row] : histories.offsets[row + 1]]
        listed = np.uint32(0)
        for other in circle[: _gather(facts.timelines, user, items, shared, circle)]:
            size = windows.size[other]
            closeness = shared[other] * math.sqrt(shared[other] / size) * _HALVING_AGE
            shared[other], end = 0, windows.start[other] + size
            for at in range(end - min(size, _ITEMS_PER_USER), end):
                item = touched[listed] = windows.keys[at]
                listed = np.uint32(listed + (sums[item] == 0))
                sums[item] += int(closeness / (_HALVING_AGE + (now - windows.values[at]))) + 1
        put_best_unseen(touched[:listed], sums, items, facts.item_hashes, np.int64(_KEPT), out, row)


def circle_rows(facts: Facts, histories: Ragged) -> Ragged:
    """For users with these histories, which the facts need not have yet."""
    shared = scratch("shared", facts.user_numbers, np.int32)
    sums = scratch("own_sums", facts.item_numbers, np.float64)
    out = Ragged.empty(histories.rows, len(histories.rows) * _KEPT, np.float32)
    _fill(facts.sequences, histories, facts.now, shared, sums, out)
    return out.trimmed()
