"""Scores a sample of events before the engine learns them, and fits blend's weights to those."""

import time

import numpy as np

from streamrec.engine.derived import Derived
from streamrec.engine.facts import Facts
from streamrec.engine.fitting import RIVALS, Fitter, Sample
from streamrec.engine.histories import histories_and_windows
from streamrec.engine.jit import Array
from streamrec.engine.log import Events, time_order
from streamrec.engine.ragged import Ragged, group
from streamrec.engine.signal_table import signal_table
from streamrec.engine.table import Rows, Table
from streamrec.engine.view import LastingRows, SampleView
from streamrec.engine.visitors import visitors_with
from streamrec.models import trending
from streamrec.models.learned import Learned
from streamrec.models.settings import ModelSettings
from streamrec.models.signals import SIGNALS
from streamrec.models.stack import NEIGHBOUR_SIGNALS, NEWEST
from streamrec.models.state import Kind, Visitor
from streamrec.models.ties import pair_hash
from streamrec.models.weights import STARTING_WEIGHTS, Weights

_ACCURACY_WINDOW = 2000
_TINY = np.float32(1e-30)
_MEASURED = ("pknn", "timepop", "recent", "next", "popular")
# Equal times are ordered by the pair's hash, so the sample must go by another.
_SAMPLE_SALT = np.uint64(0x9E3779B97F4A7C15)


class Tuner:
    def __init__(
        self, facts: Facts, derived: Derived, settings: ModelSettings, learned: Learned
    ) -> None:
        self._facts, self._derived = facts, derived
        self.learned = learned
        # Weights that an earlier release learned lack the newer signals.
        learned.weights = STARTING_WEIGHTS | learned.weights
        self.seconds = 0.0  # of processor time, in all
        self.retune(settings)
        self._fitter = Fitter(Weights.from_names(learned.weights), facts.shard.of)

    def retune(self, settings: ModelSettings) -> None:
        self._settings = settings
        self._lasting = LastingRows(self._facts)
        self.weights = Weights.from_names(self.learned.in_force(settings))

    def observe(self, events: Events, count: int) -> None:
        """Samples up to `count` of these events, which the facts must not hold yet."""
        started = time.thread_time()
        self._observe(events, count)
        self.seconds += time.thread_time() - started

    def _observe(self, events: Events, count: int) -> None:
        facts = self._facts
        events = events.take(time_order(events, facts.users, facts.items))
        hashes = pair_hash(facts.users.hashes[events.users], facts.items.hashes[events.items])
        order = pair_hash(hashes, _SAMPLE_SALT).argsort()
        places = np.sort(order[facts.owned_items[events.items[order]]][:count])
        places, histories = _histories_before(facts, events, places)
        if not len(places) or not facts.event_count:
            return
        view = SampleView(facts, self._derived, self._settings, self.weights, self._lasting)
        nows = np.append(min(facts.now, events.times[0]), events.times)[places].tolist()
        visitors = visitors_with(
            facts, histories, nows, view.rows(Kind.DECAY, histories.rows.tolist())
        )
        view.prepare(np.concatenate([visitor.newest(NEWEST) for visitor in visitors]))
        steps = self._fitter.steps
        for visitor, item in zip(visitors, events.items[places].tolist(), strict=True):
            self._score(view, visitor, item)
        if self._fitter.steps > steps:
            self.learned.weights = self._fitter.weights.by_name()
            self.weights = Weights.from_names(self.learned.in_force(self._settings))

    def _score(self, view: SampleView, visitor: Visitor, item: int) -> None:
        items, table, now = signal_table(view, visitor)
        signals, boosts = table[: len(SIGNALS)], table[len(SIGNALS) :]
        shards = self._facts.shard.of
        if shards > 1:
            # A shard has neighbour rows for its own items alone, so only those compete. Rows that
            # sum to 1 over them are too heavy by the number of shards, and ranks too low.
            signals *= self._facts.owned_items[items]
            signals[:NEIGHBOUR_SIGNALS] /= shards
        weights, powers = self.weights.at(now)
        blended = weights.astype(np.float32) @ signals * np.exp(powers.astype(np.float32) @ boosts)
        (target,) = (items == item).nonzero()
        trend = f"trending_{trending.chosen_chart(view)[0]}"
        single = [signals[SIGNALS.index(name)] for name in (*_MEASURED, trend)]
        self._measure([blended, *single], target)
        if len(target) and not self._settings.blend.weights:
            field = _field(signals, blended)
            # A target from outside the field would differ from its rivals by that alone, and the
            # weights would learn to favour whatever the field leaves out.
            if target in field:
                columns = np.concatenate([target, field[field != target]])
                self._fitter.add(Sample(now, table[:, columns]))

    def _measure(self, scores: list[Array], target: Array) -> None:
        learned, shards = self.learned, self._facts.shard.of
        learned.samples += 1
        share = 1 / min(learned.samples, _ACCURACY_WINDOW)
        for name, values in zip(("blend", *_MEASURED, "trending"), scores, strict=True):
            before = learned.accuracy.get(name, 0.0)
            learned.accuracy[name] = before + share * (_gain(values, target, shards) - before)


def _histories_before(facts: Facts, events: Events, places: Array) -> tuple[Array, Ragged]:
    """Of these places in ordered events, those that are neither repeats nor late, and each one's
    user with her history just before it."""
    places = places[events.times[places] >= facts.last_times[events.users[places]]]
    users, numbers = events.users[places], np.arange(len(places))
    _, starts, order = group(events.users)
    ends = order.argsort()[places]
    starts = starts[starts.searchsorted(ends, "right") - 1]
    batch = Rows(starts, ends - starts, events.items[order].astype(np.uint32), events.times[order])
    had = Table(np.int64)
    had.grow(len(places))
    had.put(facts.histories(users)._replace(rows=numbers))
    had.append(batch.get(numbers))
    histories = histories_and_windows(had, numbers, 0, facts.item_numbers)[0]
    repeats = histories.owners()[histories.keys == events.items[places].repeat(histories.sizes)]
    new = ~np.isin(numbers, repeats)
    return places[new], histories._replace(rows=users).select(new)


def _gain(values: Array, target: Array, shards: int) -> float:
    """NDCG@10, with the target in the middle of the items that it is level with."""
    if not len(target) or not (own := values[target[0]]):
        return 0.0
    rank = (np.count_nonzero(values > own) + np.count_nonzero(values >= own) - 1) / 2 * shards
    return float(1 / np.log2(rank + 2)) if rank < 10 else 0.0


def _field(signals: Array, blended: Array) -> Array:
    """The items that do well now, or would if any one signal gained weight."""
    peaks = signals.max(axis=1) + _TINY
    promise = (1 / peaks) @ signals + len(signals) * blended / (blended.max() + _TINY)
    size = min(1 + RIVALS, len(promise))
    best = promise.argpartition(-size)[-size:]
    return best[promise[best] > 0]
