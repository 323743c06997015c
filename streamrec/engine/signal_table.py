"""Blend's signals for one visitor, kept apart instead of summed, for the tuner to learn from."""

import numpy as np

from streamrec.engine.jit import Array, kernel, scratch
from streamrec.models.blend import Mixer
from streamrec.models.signals import BOOST_NAMES, SIGNALS
from streamrec.models.stack import PERSONAL, SIBLINGS, Stack, stack_of
from streamrec.models.state import State, Visitor


@kernel
def _add_columns(listed: Array, items: Array, count: int, columns: Array) -> int:
    """Gives each new item the next column, counted from 1, and returns how many are in use."""
    for item in listed:
        if columns[item] == 0:
            items[count] = item
            count += 1
            columns[item] = count
    return count


@kernel
def _spread(stack: Stack, columns: Array, table: Array) -> None:
    """Adds each row of the stack to each signal that has a use for it."""
    (items, weights), start = stack.entries, 0
    for row, size in enumerate(stack.sizes):
        for signal, total in enumerate(stack.totals):
            if stack.profiles[signal, row] > 1e-4:
                factor, sums = stack.profiles[signal, row] / total, table[signal]
                for at in range(start, start + size):
                    sums[columns[np.uint64(items[at])]] += factor * weights[at]
        start += size


def signal_table(state: State, visitor: Visitor) -> tuple[Array, Array, int]:
    """The items that any signal names, a row of them for each signal and boost, and her situation.

    Items that she has seen are 0 in every signal.
    """
    stack, trends = stack_of(state, visitor), Mixer.of(state).trends
    columns = scratch("columns", state.size, np.uint32)
    lists = trends.items, stack.entries.items
    items, count = np.empty(min(sum(map(len, lists)), state.size), np.intp), 0
    for listed in lists:
        count = _add_columns(listed, items, count, columns)
    # Column 0 stands for the items that no signal names.
    table = np.zeros((len(SIGNALS) + len(BOOST_NAMES), count + 1), np.float32)
    signals, boosts = table[: len(SIGNALS)], table[len(SIGNALS) :]
    _spread(stack, columns, table)
    signals[PERSONAL:, 1 : len(trends.items) + 1] = trends.shares
    boosts[:-1, 1 : len(trends.items) + 1] = trends.boosts
    boosts[-1] = signals[SIBLINGS] * stack.totals[SIBLINGS]
    signals[:, columns[visitor.history]] = 0
    columns[items[:count]] = 0
    return items[:count], table[:, 1:], stack.situation
