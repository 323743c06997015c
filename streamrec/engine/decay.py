"""TimePop's decay scores, as `models/timepop.py` defines them.

Users share most of their precursors, and what a precursor adds to an item does not depend on who
is asking. So sixteen users are scored at once, one in each lane of a vector.
"""

import math
from typing import Any, NamedTuple

import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic

from streamrec.engine.best import put_best
from streamrec.engine.facts import Facts
from streamrec.engine.histories import histories_and_windows
from streamrec.engine.jit import Array, grown, helper, kernel, scratch
from streamrec.engine.ragged import Ragged
from streamrec.engine.table import Rows, Table
from streamrec.events.batch import DAY
from streamrec.models import timepop
from streamrec.models.settings import ModelSettings

LANES = 16
# Smaller weights count as 0: sums are 32-bit floats, which are slow and inexact near their limit.
_LEAST_EXPONENT = -80.0

_age = helper(timepop.age)
_needed = helper(timepop.needed_overlap)


class _Weights(NamedTuple):
    """What each window entry adds to its item, valid for the users whose stamp is `version`."""

    values: Array
    stamps: Array
    last_times: Array
    version: int
    now: int
    beta: float


class _Scratch(NamedTuple):
    overlaps: Array  # by user
    lanes: Array  # by user: a bit for each lane that has this user as a precursor
    sums: Array  # by item and lane
    listed: Array  # by item


@intrinsic
def _add_to_lanes(context: Any, sums: Any, item: Any, weight: Any, lanes: Any) -> Any:
    """`sums[item * LANES + lane] += weight` for each set bit of `lanes`, as one vector addition."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        array, item, weight, lanes = arguments
        floats = ir.VectorType(ir.FloatType(), LANES)
        integers = ir.VectorType(ir.IntType(32), LANES)

        def spread(value: Any, kind: Any) -> Any:
            vector = builder.insert_element(kind(None), value, ir.IntType(32)(0))
            return builder.shuffle_vector(vector, vector, integers(None))

        bits = builder.and_(spread(lanes, integers), integers([1 << n for n in range(LANES)]))
        chosen = builder.icmp_unsigned("!=", bits, integers(None))
        added = builder.select(chosen, spread(weight, floats), floats(None))
        data = context.make_array(signature.args[0])(context, builder, array).data
        vectors = builder.bitcast(data, floats.as_pointer())
        place = builder.gep(vectors, [builder.zext(item, ir.IntType(64))])
        builder.store(builder.fadd(builder.load(place, align=4), added), place, align=4)

    return numba.void(sums, numba.uint32, numba.float32, numba.uint32), generate


@kernel
def _weigh(windows: Rows, users: Array, weights: _Weights) -> None:
    """Brings the weights of these users up to date."""
    for user in users:
        if weights.stamps[user] != weights.version:
            weights.stamps[user] = weights.version
            last = weights.last_times[user]
            for at in range(windows.start[user], windows.start[user] + windows.size[user]):
                exponent = -weights.beta * _age(weights.now, last, windows.values[at])
                weights.values[at] = math.exp(exponent) if exponent > _LEAST_EXPONENT else 0.0


@helper
def _list_candidates(
    windows: Rows, timelines: Rows, user: int, cap: int, overlaps: Array, found: Array
) -> int:
    """Lists the users who had one of this user's items strictly earlier, and counts the items."""
    count = np.uint32(0)
    for at in range(windows.start[user], windows.start[user] + windows.size[user]):
        start = low = timelines.start[windows.keys[at]]
        high = start + timelines.size[windows.keys[at]]
        while low < high:
            middle = (low + high) >> 1
            if timelines.values[middle] < windows.values[at]:
                low = middle + 1
            else:
                high = middle
        for other in timelines.keys[max(start, low - cap) if cap else start : low]:
            found[count] = other
            count = np.uint32(count + (overlaps[other] == 0))
            overlaps[other] += 1
    return int(count)


@helper
def _list_precursors(tables: tuple, users: Array, choice: tuple, work: _Scratch) -> Array:
    """The precursors of any of the users, each with a bit in `work.lanes` for whose she is."""
    _, windows, _, timelines = tables
    cap, tau, _ = choice
    candidates = np.empty(len(work.overlaps) + 1, np.uint32)
    precursors = np.empty(len(work.overlaps) + 1, np.uint32)
    count = 0
    for lane, user in enumerate(users):
        found = _list_candidates(windows, timelines, user, cap, work.overlaps, candidates)
        total = 0
        for other in candidates[:found]:
            total += work.overlaps[other]
        needed = _needed(total, found, tau)
        for other in candidates[:found]:
            chosen = work.overlaps[other] >= needed
            precursors[count] = other
            count += chosen & (work.lanes[other] == 0)
            work.lanes[other] |= chosen << lane
            work.overlaps[other] = 0
    return precursors[:count]


@kernel
def _fill(
    tables: tuple, weights: _Weights, choice: tuple, hashes: Array, work: _Scratch, out: Ragged
) -> None:
    """Writes each user's best unseen items."""
    events, _, windows, _ = tables
    sums, listed = work.sums, work.listed
    touched, items = np.empty(len(listed) + 1, np.uint32), np.empty(len(listed) + 1, np.uint32)
    values = np.empty(len(listed) + 1, np.float64)
    for first in range(0, len(out.rows), LANES):
        users = out.rows[first : first + LANES]
        precursors = _list_precursors(tables, users, choice, work)
        _weigh(windows, precursors, weights)
        count = np.uint32(0)
        for other in precursors:
            start, lanes = windows.start[other], work.lanes[other]
            work.lanes[other] = 0
            theirs = weights.values[start : start + windows.size[other]]
            for n, item in enumerate(windows.keys[start : start + windows.size[other]]):
                _add_to_lanes(sums, item, theirs[n], lanes)
                if not listed[item]:
                    listed[item] = True
                    touched[count] = item
                    count = np.uint32(count + 1)
        for lane, user in enumerate(users):
            for seen in events.keys[events.start[user] : events.start[user] + events.size[user]]:
                sums[seen * LANES + lane] = 0
            scored = np.uint32(0)
            for item in touched[:count]:
                place = np.uint64(item * LANES + lane)
                items[scored], values[scored] = item, sums[place]
                scored = np.uint32(scored + (sums[place] > 0))
                sums[place] = 0
            put_best(items[:scored], values[:scored], hashes, choice[2], out, first + lane)
        for item in touched[:count]:
            listed[item] = False


class Decay:
    def __init__(self, facts: Facts, settings: ModelSettings) -> None:
        self._facts, self._settings = facts, settings
        self._values = np.zeros(0, np.float32)
        self._stamps = np.zeros(0, np.int64)

    def weigh_all(self) -> None:
        """After this, and until the facts change, several threads may call `rows` at once."""
        users = np.arange(self._facts.user_numbers, dtype=np.uint32)
        _weigh(self._facts.windows.view, users, self._weights())

    def rows(self, users: Array) -> Ragged:
        """The best `timepop.keep` unseen items of each user."""
        return self._rows(users, self._facts.events, self._facts.windows)

    def rows_after(self, events: Ragged) -> Ragged:
        """The same for visitors with these events, which the facts need not have yet."""
        facts, own, windows = self._facts, Table(np.int64), Table(np.int64)
        own.grow(len(events.rows))
        own.put(events)
        windows.grow(len(events.rows))
        windows.put(
            histories_and_windows(own, events.rows, facts.max_history, facts.item_numbers)[1]
        )
        return self._rows(events.rows, own, windows)

    def _rows(self, users: Array, events: Table, windows: Table) -> Ragged:
        facts, settings = self._facts, self._settings
        keep = min(settings.timepop.keep, facts.item_numbers)
        work = _Scratch(
            scratch("overlaps", facts.user_numbers, np.int32),
            scratch("lanes", facts.user_numbers, np.uint32),
            scratch("lane_sums", facts.item_numbers * LANES, np.float32),
            scratch("listed", facts.item_numbers, np.bool_),
        )
        tables = events.view, windows.view, facts.windows.view, facts.timelines.view
        choice = settings.max_precursors, float(settings.timepop.tau), keep
        out = Ragged.empty(users, len(users) * keep, np.float32)
        _fill(tables, self._weights(), choice, facts.items.hashes, work, out)
        return out.trimmed()

    def _weights(self) -> _Weights:
        facts = self._facts
        self._values = grown(self._values, facts.windows.end)
        self._stamps = grown(self._stamps, facts.user_numbers, -1)
        beta = self._settings.timepop.beta / DAY
        return _Weights(
            self._values, self._stamps, facts.last_times, facts.version, facts.now, beta
        )
