"""The owner of a namespace: loads it, feeds the engine, and commits what changed."""

import logging
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import Any, Self

import msgspec
import numpy as np

from streamrec.engine.derived import Refreshed
from streamrec.engine.engine import Engine
from streamrec.engine.tombstones import Tombstones, names_a_user_alone
from streamrec.errors import Damaged, StreamrecError
from streamrec.events.batch import EventBatch, Rejection
from streamrec.models.settings import ModelSettings
from streamrec.models.shards import Shard
from streamrec.settings import override
from streamrec.store import inbox
from streamrec.store.backfill import Backfill
from streamrec.store.carrying import carried_rows
from streamrec.store.commit import Commit, pairs
from streamrec.store.connection import Client, RedisFull, call
from streamrec.store.count_writes import SHORT_WINDOW
from streamrec.store.generation import Generation
from streamrec.store.head import FORMAT, GenerationGone, Head, decode_head, shard_count
from streamrec.store.keys import GenerationKeys, Keys
from streamrec.store.lease import Lease
from streamrec.store.load import Stored, blank, load_stored
from streamrec.store.rejected import add_rejected, purge_rejected
from streamrec.store.sampling import SampleBudget
from streamrec.store.session import Session

log = logging.getLogger("streamrec")

# Redis serves nobody else during a commit; one of this weight takes it about 20 ms.
_COMMIT_WEIGHT = 8_000_000
_SMALLEST_BATCH, _FIRST_BATCH, _LARGEST_BATCH = 200, 4_000, 50_000
_INGEST_SAMPLES = 1000


class Writer:
    """After `Fenced` or `Unavailable`, memory is ahead of Redis: `acquire` and `load` again.

    As a context manager it takes the lease, or refuses if a live writer has it.
    """

    def __init__(
        self,
        client: Client,
        namespace: str,
        settings: Mapping[str, Any] = {},
        role: str = "command",
        shard: int = 0,
    ) -> None:
        """`settings` are the model settings that the user named; the namespace has the rest."""
        self._client, self._keys = client, Keys(namespace, shard)
        self.shard = shard
        self._named, self._role = settings, role
        self._lease = Lease(client, self._keys, role)
        self._warned_at = 0.0
        self._budget = SampleBudget()
        self.positions: dict[str, Any] = {}
        self.batch_limit = _FIRST_BATCH
        # Called between tries while Redis is full. It may raise to stop the wait.
        self.on_wait: Callable[[], None] = lambda: None

    def __enter__(self) -> Self:
        self._lease.acquire_unless_busy()
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def engine(self) -> Engine:
        return self._generation.engine

    @property
    def head(self) -> Head:
        return self._generation.head

    @property
    def settled(self) -> bool:
        return self.engine.derived.settled

    @property
    def tombstones(self) -> dict[str, int]:
        """The cut-off of each thing that was taken back, by its code."""
        return self.engine.tombstones.cutoffs

    def acquire(self, ousting: str = "") -> bool:
        """Takes the lease unless another writer has it, in a role other than `ousting`."""
        return self._lease.acquire(ousting)

    def close(self) -> None:
        # What a last commit fails to store is read from Kafka again.
        try:
            with suppress(StreamrecError):
                if hasattr(self, "_session"):
                    self._session.flush()
        finally:
            self._lease.release()

    def load(self, former: ModelSettings | None = None, *, lost: bool = False) -> None:
        """Takes the fence and loads. Creates a missing namespace, and applies changed settings.

        If the namespace is missing, `former` settings stand in for the defaults. If it was `lost`,
        readers are turned away until `head.rebuilding` is cleared.
        """
        stored = self._read()
        stored.head.rebuilding |= lost and not stored.head.generation
        if former and not stored.head.generation and not self.shard:
            stored = stored._replace(settings=former)
        head, wanted = stored.head, self._with_named_settings(stored)
        if not head.generation or wanted.settings != stored.settings:
            self._rebuild(head, self._engine(wanted, renumber=True))
            return
        engine = self._engine(stored, renumber=False)
        engine.derived.settle_thresholds()
        if head.settled and head.format == FORMAT:
            engine.derived.assume_settled()
        self._use(head, engine)
        # Which items lost their last users before a crash cannot be told from the events.
        recounted = np.arange(0 if head.settled else engine.facts.item_numbers)
        # The new epoch tells readers not to trust what they cached before.
        self._generation.publish(Refreshed(recounted=recounted))

    def unload(self) -> None:
        """Gives back the engine's memory."""
        vars(self).pop("_generation", None)

    def ingest(self, batches: Iterable[EventBatch]) -> None:
        self.backfill(Backfill.of(batches))

    def backfill(self, whole: Backfill) -> None:
        """Adds a whole log, without `load`. Readers see all of it, settled, or none of it."""
        stored = self._with_named_settings(self._read())
        stored = stored._replace(log=stored.log.joined(whole.log))
        head, tombstones, rejected = stored.head, stored.tombstones, whole.last_rejected
        buried = tombstones.bury(whole.removals)
        head.rejected += whole.rejected
        head.ignored += whole.ignored
        head.imported_at, head.rebuilding = time.time(), False
        commit = Commit()
        self._note_removals(commit, buried, rejected, tombstones)
        self._rebuild(head, self._engine(stored, renumber=True, samples=_INGEST_SAMPLES), commit)

    def replace(self, stored: Stored, positions: dict[str, Any], last: Commit) -> None:
        """Puts a whole state in place of whatever the shard holds, without `load`."""
        self._session = Session(self._client, self._keys, self._lease, self._wait_for_room)
        self.positions = positions
        if positions:
            last.set([self._keys.positions], [msgspec.json.encode(positions)])
        self._rebuild(stored.head, self._engine(stored, renumber=True), last)

    def write(
        self, batch: EventBatch, positions: dict[str, Any] | None = None, lag: int = 0
    ) -> None:
        """Commits a batch together with the positions in Kafka that follow it.

        Far behind, this returns while the commit is on its way.
        """
        commit = Commit()
        if positions is not None:
            commit.set([self._keys.positions], [msgspec.json.encode(positions)])
            self.positions = positions
        self.head.lag = lag
        self._apply(batch, {}, commit)
        if len(batch) >= self.batch_limit // 2 or commit.weight > _COMMIT_WEIGHT:
            fitting = min(len(batch) * _COMMIT_WEIGHT // commit.weight, 2 * self.batch_limit)
            self.batch_limit = min(max(fitting, _SMALLEST_BATCH), _LARGEST_BATCH)

    def requests(self) -> dict[str, int]:
        """The tombstones that commands have left for the owner. Notices a lost fence too."""
        self._session.check()
        return inbox.waiting(self._client, self._keys)

    def erase(self, tombstones: Mapping[str, int]) -> None:
        """Takes back what the tombstones cover, and clears them from the inbox."""
        self._session.flush()
        commit = Commit()
        inbox.acknowledge(commit, self._keys, tombstones)
        self._apply(EventBatch(), tombstones, commit)

    def refresh(self, seconds: float) -> None:
        """Refreshes derived state for about that long."""
        if not self.settled:
            self._generation.publish(
                self.engine.derived.refresh(seconds), wait=not self._far_behind
            )

    def settle(self) -> None:
        self._generation.settle()

    @property
    def _far_behind(self) -> bool:
        return self.head.lag > _FIRST_BATCH

    def _read(self) -> Stored:
        # The old engine goes first, so that two are never in memory.
        self.unload()
        client, keys = self._client, self._keys
        shards = shard_count(client, keys.namespace, self._named)
        self._session = Session(client, keys, self._lease, self._wait_for_room)
        stored_head, positions = call(client, "MGET", keys.head, keys.positions)
        if stored_head is None:
            self._session.delete_generations(but=None)
            self.positions = {}
            return blank(client, keys, shards)
        head = decode_head(stored_head, keys)
        self._session.delete_generations(but=head.generation)
        self.positions = msgspec.json.decode(positions or b"{}")
        try:
            return load_stored(client, keys, head)
        except (Damaged, GenerationGone):
            # Nothing is damaged if Redis was flushed, or went back, in the middle of the load.
            self._session.check()
            raise

    def _with_named_settings(self, stored: Stored) -> Stored:
        settings = override(stored.settings, self._named)
        if settings.retain != stored.settings.retain:
            # A longer `retain` must let in the events that the old horizon would turn away.
            stored.head.horizon = None
        return stored._replace(settings=settings)

    def _engine(self, stored: Stored, *, renumber: bool, samples: int = 0) -> Engine:
        events = stored.log.renumbered() if renumber else stored.log
        shard = Shard(self.shard, stored.head.shards)
        engine = Engine(stored.settings, events, stored.tombstones, shard, stored.learned)
        if stored.head.horizon is not None and stored.settings.retain:
            engine.horizon = stored.head.horizon
        engine.add_learning(events.events(), samples)
        engine.release_unused_ids()
        return engine

    def _use(self, head: Head, engine: Engine) -> None:
        keys = GenerationKeys(self._keys, head.generation)
        self._generation = Generation(self._client, self._session, keys, head, engine)

    def _rebuild(
        self,
        head: Head,
        engine: Engine,
        last: Commit | None = None,
        carried: Iterable[Refreshed] | None = None,
    ) -> None:
        head.generation = self._session.new_generation()
        head.updates += 1
        head.short_window = SHORT_WINDOW
        self._use(head, engine)
        last = last or Commit()
        if not self.positions:
            last.delete([self._keys.positions])
        self._generation.write_whole(last, carried)
        self._session.delete_generations(but=head.generation)

    def _apply(self, batch: EventBatch, tombstones: Mapping[str, int], commit: Commit) -> None:
        seconds = self.engine.tuner.seconds
        samples = self._budget.samples(self.engine.tuner.learned.samples, len(batch))
        changes = self.engine.apply(batch, tombstones, samples)
        self._budget.spend(self.engine.tuner.seconds - seconds, samples)
        self.head.rejected += len(batch.rejected)
        self.head.ignored += batch.ignored
        self._note_removals(commit, changes.tombstones, batch.rejected, self.engine.tombstones)
        self._generation.commit(changes, commit, wait=bool(tombstones) or not self._far_behind)
        if self._generation.cluttered:
            self._declutter()

    def _declutter(self) -> None:
        """The stream waits for this, so it leaves out the long sweep of decay scores."""
        log.info("Rebuilding the namespace to give back the memory of removed events")
        head, items = self.head, list(self.engine.facts.items.names)
        former = GenerationKeys(self._keys, head.generation)
        engine = self._engine(self._dismantle(), renumber=True)
        self._rebuild(head, engine, carried=carried_rows(self._client, former, items, engine.facts))

    def _dismantle(self) -> Stored:
        """What a new engine needs of this one, which goes first."""
        head, old = self.head, self.engine
        self.unload()
        return Stored(head, old.settings, old.log(), old.tombstones, old.tuner.learned)

    def _note_removals(
        self, commit: Commit, news: dict[str, int], rejected: list[Rejection], known: Tombstones
    ) -> None:
        commit.command("HSET", self._keys.tombstones, pairs(news, news.values()))
        if any(map(names_a_user_alone, news)):
            purge_rejected(self._client, commit, self._keys, known)
        add_rejected(commit, self._keys, rejected, known)

    def _wait_for_room(self, full: RedisFull) -> None:
        if self._role != "consumer":
            raise full
        if time.monotonic() > self._warned_at + 10:
            self._warned_at = time.monotonic()
            log.warning("%s. Waiting until there is room; reads go on.", full)
        self.on_wait()
