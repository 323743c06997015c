"""Tells whether a log's item ids give away its future.

Prepared data sets often number items as they appear in a file that is sorted by user. A user's
later items then lie next to her earlier ones, and blend's `siblings` would find them there.
"""

import numpy as np

from streamrec.engine.ids import Ids
from streamrec.engine.jit import Array
from streamrec.engine.log import Events
from streamrec.engine.siblings import sort_key

# Fewer items than this outside all runs may be so by chance.
_FEWEST = 20


def is_numbered_by_user(events: Events, items: Ids) -> bool:
    """Numbered so, each item is in an unbroken run of ids that ends at some user's highest.

    Filtering the log afterwards breaks a few runs. Runs from a user's lowest id show what chance
    gives: on public logs with their own ids, the highest leave out at least two thirds as many.
    """
    present = np.bincount(events.items).nonzero()[0]
    ranks = np.zeros(len(items.names), np.int64)
    keys = np.array(list(map(sort_key, items.names_of(present))), object)
    ranks[present[keys.argsort()]] = np.arange(len(present))
    pairs = np.sort(events.users << 32 | ranks[events.items])
    pairs = pairs[np.append(True, pairs[1:] != pairs[:-1])]
    users = pairs >> 32
    sizes = np.bincount(users)
    ends = sizes.cumsum()

    def outside_runs(end_of_user: Array) -> int:
        end = end_of_user[users]
        in_run = pairs[end] - pairs == end - np.arange(len(pairs))
        return len(present) - len(np.unique(pairs[in_run] & 0xFFFFFFFF))

    by_chance = outside_runs(ends - sizes)
    return by_chance >= _FEWEST and 2 * outside_runs(ends - 1) < by_chance
