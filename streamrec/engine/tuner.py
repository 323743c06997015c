"""Scores a sample of events before the engine learns them, and fits blend's weights to those."""

import time

import numpy as np

from streamrec.engine.derived import Derived
from streamrec.engine.facts import Facts
from streamrec.engine.jit import Array
from streamrec.engine.log import Events, time_order
from streamrec.engine.signal_table import signal_table
from streamrec.engine.view import LastingRows, SampleView
from streamrec.models import blend, trending
from streamrec.models.fitting import RIVALS, Fitter, Sample
from streamrec.models.learned import Learned
from streamrec.models.settings import ModelSettings
from streamrec.models.signals import SIGNALS
from streamrec.models.state import NO_ROW, Kind, Visitor
from streamrec.models.ties import pair_hash
from streamrec.models.weights import Weights, situation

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
        visits = [(place, visit) for place in places if (visit := self._visit(events, place))]
        if not visits or not facts.event_count:
            return
        view = SampleView(facts, self._derived, self._settings, self.weights, self._lasting)
        view.prepare([visit.newest(blend.NEWEST) for _, visit in visits])
        users = np.unique(events.users[[place for place, _ in visits]])
        users = users[facts.history_sizes[users] > 0]
        decay = dict(zip(users.tolist(), view.rows(Kind.DECAY, users), strict=True))
        steps = self._fitter.steps
        for place, visit in visits:
            visitor = visit._replace(decay=decay.get(int(events.users[place]), NO_ROW))
            self._score(view, visitor, int(events.items[place]))
        if self._fitter.steps > steps:
            self.learned.weights = self._fitter.weights.by_name()
            self.weights = Weights.from_names(self.learned.in_force(self._settings))

    def _visit(self, events: Events, place: int) -> Visitor | None:
        """The user just before that event, unless it is a repeat or older than her newest."""
        facts, (user, item, when) = self._facts, (column[place] for column in events)
        if when < facts.last_times[user]:
            return None
        earlier = (events.users[:place] == user).nonzero()[0]
        had = np.concatenate([facts.histories(np.array([user])).keys, events.items[earlier]])
        if item in had:
            return None
        if len(earlier):
            had = had[np.sort(len(had) - 1 - np.unique(had[::-1], return_index=True)[1])]
        last = events.times[earlier[-1]] if len(earlier) else facts.last_times[user]
        now = events.times[place - 1] if place else min(facts.now, when)
        return Visitor(had.astype(np.intp), idle=max(int(now) - int(last), 0))

    def _score(self, view: SampleView, visitor: Visitor, item: int) -> None:
        items, signals, boosts = signal_table(view, visitor)
        shards = self._facts.shard.of
        if shards > 1:
            # A shard has neighbour rows for its own items alone, so only those compete. Rows that
            # sum to 1 over them are too heavy by the number of shards, and ranks too low.
            signals *= self._facts.owned_items[items]
            signals[: blend.NEIGHBOUR_SIGNALS] /= shards
        now = situation(len(visitor.history), visitor.idle)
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
                self._fitter.add(Sample(now, signals[:, columns], boosts[:, columns]))

    def _measure(self, scores: list[Array], target: Array) -> None:
        learned, shards = self.learned, self._facts.shard.of
        learned.samples += 1
        share = 1 / min(learned.samples, _ACCURACY_WINDOW)
        for name, values in zip(("blend", *_MEASURED, "trending"), scores, strict=True):
            before = learned.accuracy.get(name, 0.0)
            learned.accuracy[name] = before + share * (_gain(values, target, shards) - before)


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
