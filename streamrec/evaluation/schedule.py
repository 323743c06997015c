"""When a replay refreshes or refits: after so many events, or as time passes."""

from typing import NamedTuple

import numpy as np

from streamrec.errors import SettingsError
from streamrec.evaluation.data import Dataset
from streamrec.models.rows import Array
from streamrec.models.settings import duration

# A number of events, or a duration such as "1d".
Every = int | str

# Multiples of the interval that `default_refresh` chooses.
_AUTOMATIC: dict[Every, int] = {"auto": 1, "10x": 10, "100x": 100}
_FEWEST_REFRESHES = 200
# A refresh costs about this many microseconds, and a replay may spend that many on them all.
_COST, _COST_PER_ITEM, _COST_PER_PAIR = 3000, 0.5, 0.02
_BUDGET = 10_000_000


class Block(NamedTuple):
    """Once the events before `learned` are in, these of the scored events get their lists."""

    learned: int
    scored: slice


def checked(every: Every) -> Every:
    text = str(every).strip()
    if text in _AUTOMATIC:
        return text
    try:
        if text.isdecimal() and 0 < len(text.lstrip("0")) < 16:
            return int(text)
        duration(text)
    except SettingsError:
        raise SettingsError(
            f"{text!r} is no interval: write a number of events from 1, or a duration such as 1d"
        ) from None
    return text


def resolved(every: Every, data: Dataset, scored: Array) -> Every:
    return _AUTOMATIC[every] * default_refresh(data, scored) if every in _AUTOMATIC else every


def blocks(data: Dataset, scored: Array, every: Every) -> list[Block]:
    """Counts start at the first scored event. Durations follow the clock: 1d is midnight, UTC."""
    if isinstance(every, int):
        learned = scored - (scored - scored[0]) % every
    else:
        times = data.events.times
        learned = times.searchsorted(times[scored] - times[scored] % duration(every))
    points, starts = np.unique(learned, return_index=True)
    bounds = [*starts.tolist(), len(scored)]
    return list(map(Block, points.tolist(), map(slice, bounds, bounds[1:])))


def default_refresh(data: Dataset, scored: Array) -> int:
    """About 200 refreshes, or more where they are cheap. It depends on the log alone."""
    lengths = np.bincount(data.events.users[data.is_first]).astype(np.float64)
    pairs = min(float(np.square(lengths).sum()), data.item_numbers**2)
    cost = _COST + _COST_PER_ITEM * data.item_numbers + _COST_PER_PAIR * pairs
    return events_between(len(data) - scored[0], max(_FEWEST_REFRESHES, _BUDGET / cost))


def events_between(events: int, times: float) -> int:
    """The round number (1, 2, 5, 10, …) that cuts the events into about that many parts."""
    rounds = np.outer(10 ** np.arange(12), [1, 2, 5]).ravel()
    return int(rounds[np.abs(np.log(rounds * times / events)).argmin()])
