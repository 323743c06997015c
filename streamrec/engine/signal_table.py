"""Blend's signals for one visitor, kept apart instead of summed, for the tuner to learn from."""

import numpy as np

from streamrec.engine.jit import Array, kernel, scratch
from streamrec.models.blend import NEWEST, Mixer
from streamrec.models.signals import BOOSTS, ROW_SIGNALS, SIGNALS
from streamrec.models.state import Stack, State, Visitor

_TIMEPOP = len(ROW_SIGNALS)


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
def _spread(stack: Stack, factors: Array, columns: Array, table: Array) -> None:
    """Adds each row of the stack to each signal that has a factor for it."""
    start = 0
    for row, size in enumerate(stack.sizes):
        for signal in range(len(factors)):
            factor, sums = factors[signal, row], table[signal]
            if factor > 1e-9:
                for at in range(start, start + size):
                    sums[columns[np.uint64(stack.items[at])]] += factor * stack.weights[at]
        start += size


def signal_table(state: State, visitor: Visitor) -> tuple[Array, Array, Array]:
    """The items that any signal names, with a row for each signal and one for each boost.

    Items that she has seen are 0 in every signal.
    """
    mixer, decay = Mixer.of(state), visitor.decay
    (stack, factors), trends = mixer.rows(state, visitor.newest(NEWEST)), mixer.trends
    columns = scratch("columns", state.size, np.uint32)
    lists = trends.items, decay.items, stack.items
    items, count = np.empty(min(sum(map(len, lists)), state.size), np.intp), 0
    for listed in lists:
        count = _add_columns(listed, items, count, columns)
    # Column 0 stands for the items that no signal names.
    table = np.zeros((len(SIGNALS) + len(BOOSTS), count + 1), np.float32)
    signals, boosts = table[: len(SIGNALS)], table[len(SIGNALS) :]
    _spread(stack, factors, columns, table)
    signals[_TIMEPOP, columns[decay.items]] = decay.weights / (decay.total or 1)
    signals[_TIMEPOP + 1 :, 1 : len(trends.items) + 1] = trends.shares
    boosts[:, 1 : len(trends.items) + 1] = trends.boosts
    signals[:, columns[visitor.history]] = 0
    columns[items[:count]] = 0
    return items[:count], signals[:, 1:], boosts[:, 1:]
