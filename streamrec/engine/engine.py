"""The engine: takes batches and removals, and says what changed."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from streamrec.engine.derived import Derived
from streamrec.engine.facts import EARLIEST, FactChanges, Facts
from streamrec.engine.ids import Ids
from streamrec.engine.jit import Array
from streamrec.engine.log import NO_EVENTS, Events, Log, intern, time_order
from streamrec.engine.tombstones import Tombstones
from streamrec.engine.tuner import Tuner
from streamrec.events.batch import EventBatch
from streamrec.models.learned import Learned
from streamrec.models.settings import ModelSettings, duration
from streamrec.models.shards import Shard

_SAMPLES_PER_PART = 125


class IdChanges(NamedTuple):
    """The numbers that have their first events, and the names of those that lost their last."""

    new: Array
    gone: dict[int, str]


class Changes(NamedTuple):
    facts: FactChanges
    users: IdChanges
    items: IdChanges
    tombstones: dict[str, int]


class Engine:
    def __init__(
        self,
        settings: ModelSettings,
        log: Log | None = None,
        tombstones: Tombstones | None = None,
        shard: Shard | None = None,
        learned: Learned | None = None,
    ) -> None:
        """An engine without events. It shares the ids of `log`, whose events `add` can take."""
        log = log or Log()
        self.settings = settings
        self.tombstones = tombstones or Tombstones(key="")
        self.facts = Facts(log.users, log.items, settings.max_history, shard or Shard())
        self.derived = Derived(self.facts, settings)
        self.tuner = Tuner(self.facts, self.derived, settings, learned or Learned())
        # Events before this have expired. It never moves back, even if now does.
        self.horizon = EARLIEST
        self.add(NO_EVENTS)

    def apply(
        self, batch: EventBatch, tombstones: Mapping[str, int] = {}, samples: int = 0
    ) -> Changes:
        """Takes a batch's events and removals, and tombstones that commands have made."""
        facts = self.facts
        known_users, known_items = facts.user_numbers, facts.item_numbers
        news = self.tombstones.bury(batch.removals) | self.tombstones.add(tombstones)
        taken_back = self._covered_by(news) if news else NO_EVENTS
        changes = self.add(intern(batch, facts.users, facts.items), taken_back, samples)
        users = _id_changes(facts.users, known_users, changes.dropped.rows, facts.history_sizes)
        items = _id_changes(facts.items, known_items, changes.dropped.keys, facts.item_events)
        return Changes(changes, users, items, news)

    def add(self, events: Events, taken_back: Events = NO_EVENTS, samples: int = 0) -> FactChanges:
        """Takes numbered events, except those that were taken back or have expired.

        Up to `samples` of them are scored first, for blend to learn from.
        """
        facts = self.facts
        if self.tombstones.cutoffs:
            events = events.take(~self.tombstones.cover(events, facts.users, facts.items))
        if self.settings.retain and len(events.times):
            horizon = int(events.times.max()) - duration(self.settings.retain)
            self.horizon = max(self.horizon, horizon)
            events = events.take(events.times >= self.horizon)
            old = facts.events_of((facts.first_times < self.horizon).nonzero()[0])
            still_valid = taken_back.take(taken_back.times >= self.horizon)
            taken_back = Events.join([old.take(old.times < self.horizon), still_valid])
        if samples and len(events.times) and facts.shard.number == 0:
            facts.grow()
            self.tuner.observe(events, samples)
        changes = facts.update(events, taken_back)
        self.derived.notice(changes)
        return changes

    def add_learning(self, events: Events, samples: int) -> None:
        """Takes a whole log in any order. Its newest part goes in time order, and is sampled."""
        newest = min(max(len(events.times) // 12, 3 * samples), len(events.times) // 3)
        if not (newest and samples) or self.facts.shard.number:
            self.add(events)
            return
        is_new = events.times >= np.partition(events.times, -newest)[-newest]
        self.add(events.take(~is_new))
        self.derived.settle_thresholds()
        events = events.take(is_new)
        order = time_order(events, self.facts.users, self.facts.items)
        parts = np.array_split(order, min(samples // _SAMPLES_PER_PART, newest // 20) + 1)
        for part in parts:
            self.add(events.take(part), samples=samples // len(parts))

    def retune(self, settings: ModelSettings) -> None:
        """Other settings for views of the same facts."""
        self.settings = settings
        self.derived.retune(settings)
        self.tuner.retune(settings)

    def release_unused_ids(self) -> None:
        facts = self.facts
        _id_changes(facts.users, 0, NO_EVENTS.users, facts.history_sizes)
        _id_changes(facts.items, 0, NO_EVENTS.items, facts.item_events)

    def log(self) -> Log:
        facts = self.facts
        return Log(facts.users, facts.items, [facts.events_of(np.arange(facts.user_numbers))])

    def _covered_by(self, codes: Mapping[str, int]) -> Events:
        facts = self.facts
        users, items = self.tombstones.named(codes, facts.users, facts.items)
        # A timeline lacks the users whose window the item has left, so those need a look too.
        capped = (facts.history_sizes > facts.windows.size).nonzero()[0] if len(items) else users
        suspects = np.concatenate([users, capped, facts.timelines.get(items).keys])
        events = facts.events_of(np.unique(suspects))
        return events.take(self.tombstones.cover(events, facts.users, facts.items))


def _id_changes(ids: Ids, known: int, lessened: Array, events: Array) -> IdChanges:
    """Releases the ids that have no events: `lessened` ones, and those from `known` on."""
    added = np.arange(known, len(ids.names))
    ids.release(added[events[added] == 0])
    return IdChanges(added[events[added] > 0], ids.release(lessened[events[lessened] == 0]))
