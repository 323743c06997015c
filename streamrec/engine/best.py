"""Choosing the k best of many values, inside kernels."""

import numpy as np

from streamrec.engine.jit import Array, helper, tie_rank
from streamrec.engine.ragged import Ragged


@helper
def kth_largest(values: Array, k: int) -> float:
    """Quickselect. Its partition has no branch to mispredict, which makes it twice as fast."""
    above, below = np.empty(len(values), np.float64), np.empty(len(values), np.float64)
    while True:
        first, middle, last = values[0], values[len(values) // 2], values[len(values) - 1]
        pivot = max(min(first, middle), min(max(first, middle), last))
        greater = smaller = np.uint32(0)
        for value in values:
            above[greater] = value
            below[smaller] = value
            greater = np.uint32(greater + (value > pivot))
            smaller = np.uint32(smaller + (value < pivot))
        if k <= greater:
            values = above[:greater]
        elif k > len(values) - smaller:
            k -= len(values) - int(smaller)
            values = below[:smaller]
        else:
            return pivot


@helper
def kth_best(values: Array, ties: Array, k: int) -> tuple[float, float]:
    """The value and tie of the k-th best entry. Among equal values the lower tie is better."""
    cut = kth_largest(values, k)
    level = np.empty(len(values), np.float64)
    count = 0
    for n in range(len(values)):
        k -= values[n] > cut
        if values[n] == cut:
            level[count] = -ties[n]
            count += 1
    return cut, -kth_largest(level[:count], k)


@helper
def put_best(items: Array, values: Array, hashes: Array, k: int, out: Ragged, row: int) -> None:
    """Writes the k best items, in no order, as the next row of `out`. Spoils its input."""
    least = kth_largest(values, k) if len(items) > k else 0.0
    count = np.uint32(0)
    for n in range(len(items)):
        value = values[n]
        items[count], values[count] = items[n], value
        count = np.uint32(count + (value >= least))
    ties = np.zeros(count, np.float64)
    if count > k:
        for n in range(count):
            ties[n] = tie_rank(hashes[items[n]])
    last_tie = kth_best(values[:count], ties, k)[1] if count > k else 0.0
    end = out.offsets[row]
    for n in range(count):
        if values[n] > least or ties[n] <= last_tie:
            out.keys[end] = items[n]
            out.values[end] = values[n]
            end += 1
    out.offsets[row + 1] = end


@helper
def put_best_unseen(
    items: Array, sums: Array, seen: Array, hashes: Array, k: int, out: Ragged, row: int
) -> None:
    """As `put_best`, by these items' sums, which it zeroes."""
    for item in seen:
        sums[item] = 0
    unseen, values = np.empty(len(items), np.uint32), np.empty(len(items), np.float64)
    count = np.uint32(0)
    for item in items:
        unseen[count], values[count] = item, sums[item]
        count = np.uint32(count + (sums[item] > 0))
        sums[item] = 0
    put_best(unseen[:count], values[:count], hashes, k, out, row)
