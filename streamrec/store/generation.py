"""An engine together with the generation of keys that mirrors it."""

from collections.abc import Iterable

import msgspec
import numpy as np

from streamrec.engine.derived import Refreshed
from streamrec.engine.engine import Changes, Engine
from streamrec.engine.facts import EARLIEST
from streamrec.progress import progress
from streamrec.store.commit import Commit
from streamrec.store.connection import Client
from streamrec.store.derived_writes import DerivedWrites
from streamrec.store.fact_writes import FactWrites
from streamrec.store.head import FORMAT, Head
from streamrec.store.keys import GenerationKeys
from streamrec.store.session import Session

# Traces of removed events are swept away by a rebuild once they outnumber the events, and this.
_TRACES_TOLERATED = 20_000


class Generation:
    def __init__(
        self, client: Client, session: Session, keys: GenerationKeys, head: Head, engine: Engine
    ) -> None:
        self._session, self._keys = session, keys
        self.head, self.engine = head, engine
        self._facts = FactWrites(client, keys, engine.facts, head.short_window)
        self._derived = DerivedWrites(keys, engine.facts, blank=False)
        self._current = True

    @property
    def cluttered(self) -> bool:
        return self.head.retired > max(self.head.events, _TRACES_TOLERATED)

    def write_whole(self, last: Commit, carried: Iterable[Refreshed] | None = None) -> None:
        """Writes everything while readers use the former generation, then flips with `last`.

        `carried` rows stand in for the users' own, which stay stale until they are swept.
        """
        facts = self.engine.facts
        self._current = False
        self._derived = DerivedWrites(self._keys, facts, blank=True)
        for commit in self._facts.everything():
            self._session.send(commit, wait=False)
        self.publish(Refreshed(recounted=np.arange(facts.item_numbers)), wait=False)
        for refreshed in carried or ():
            self.publish(refreshed, wait=False)
        self.settle(user_rows=carried is None)
        last.set([self._keys.settings], [msgspec.json.encode(self.engine.settings)])
        self._derived.learned(last, self.engine.tuner)
        self.head.retired = facts.user_numbers + facts.item_numbers
        self.head.retired -= len(facts.users) + len(facts.items)
        self._current = True
        self._session.send(last, self._described())

    def commit(self, changes: Changes, commit: Commit, *, wait: bool) -> None:
        """Sends `commit` with the facts that changed, and the first rows of new items."""
        facts, head = self.engine.facts, self.head
        head.updates += bool(len(changes.facts.histories.rows))
        unborn = facts.user_numbers - head.user_numbers - len(changes.users.new)
        unborn += facts.item_numbers - head.item_numbers - len(changes.items.new)
        head.retired += max(len(changes.facts.dropped.keys), len(changes.facts.left.keys)) + unborn
        compactions = self._facts.update(commit, changes)
        self._derived.learned(commit, self.engine.tuner)
        self._derived.update(
            commit, self.engine.derived.at_once(changes.facts, changes.items.new, hurried=not wait)
        )
        self._session.send(commit, self._described(), wait=wait, follow=compactions)
        for rewrite in self._facts.tidy_timelines(changes):
            self._session.send(rewrite, wait=wait)

    def publish(self, refreshed: Refreshed, *, wait: bool = True) -> None:
        commit = Commit()
        self._derived.update(commit, refreshed)
        self._session.send(commit, self._described() if self._current else None, wait=wait)

    def settle(self, *, user_rows: bool = True) -> None:
        derived = self.engine.derived
        with progress("Settling", derived.stale_count, "rows") as bar:
            for refreshed in derived.settle(user_rows=user_rows):
                self.publish(refreshed, wait=False)
                bar.update((bar.total or 0) - derived.stale_count - bar.n)
        self._session.flush()

    def _described(self) -> Head:
        head, facts, derived = self.head, self.engine.facts, self.engine.derived
        head.format = FORMAT
        head.users, head.items = len(facts.users), len(facts.items)
        head.interactions, head.events = facts.interactions, facts.event_count
        head.user_numbers, head.item_numbers = facts.user_numbers, facts.item_numbers
        head.now = None if facts.now == EARLIEST else facts.now
        head.horizon = None if self.engine.horizon == EARLIEST else self.engine.horizon
        head.settled = derived.settled
        head.stale_since = derived.stale_since()
        return head
