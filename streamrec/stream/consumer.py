"""The main job: owns one shard of a namespace, and moves events from Kafka into it."""

import logging
import time
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, field
from enum import Enum
from typing import TypeVar

import msgspec
from kafka.consumer.fetcher import ConsumerRecord
from tqdm import tqdm

from streamrec.errors import Fenced, Unavailable
from streamrec.events.batch import EventBatch
from streamrec.progress import progress
from streamrec.settings import Settings
from streamrec.store.connection import RedisFull, connect
from streamrec.store.lease import LEASE_SECONDS
from streamrec.store.writer import Writer
from streamrec.stream.control import Control
from streamrec.stream.dead_letters import DeadLetters
from streamrec.stream.intake import Intake
from streamrec.stream.monitor import Monitor
from streamrec.stream.origins import Beginnings, Origin, Witness
from streamrec.stream.pacing import Pacer
from streamrec.stream.patience import patiently
from streamrec.stream.positions import Offsets, Positions, Start
from streamrec.stream.source import ROUND_TRIP, Source
from streamrec.stream.topics import Topic, control_topic_name, event_topics

T = TypeVar("T")
log = logging.getLogger("streamrec")
# How often commands are looked for, which is also the longest that a poll blocks.
_TICK = 0.15
_BACKLOG_LAG = 2000


@dataclass(frozen=True)
class Options:
    start: Start = field(default_factory=Start)
    until_settled: bool = False
    skip_unusable: bool = False
    # Whether a group has dealt the shard, so that no other consumer has a right to it.
    dealt: bool = False


@dataclass
class Totals:
    """What this process has committed."""

    events: int = 0
    rejected: int = 0
    ignored: int = 0

    @property
    def messages(self) -> int:
        return self.events + self.rejected + self.ignored


class Phase(Enum):
    LOADING = "loading"
    STANDING_BY = "standing_by"
    CONSUMING = "consuming"
    RECOVERING = "recovering"


class _Stopped(Exception):
    """Unwinds the consumer from wherever it waits."""


class Consumer:
    """Stands by until the shard is free, and starts over from Redis whenever it is fenced."""

    def __init__(
        self, settings: Settings, writer: Writer, options: Options, witness: Witness | None = None
    ) -> None:
        self.settings, self.writer, self.options = settings, writer, options
        self.witness = witness or Witness(settings, connect(settings.redis))
        # Erasures that the control topic lacks, which have to outlive a reload.
        self.unpublished: dict[str, int] = {}
        self.totals = Totals()
        self.phase = Phase.LOADING
        # Is told how many seconds each commit took.
        self.on_commit: Callable[[float], None] = lambda _: None
        # With `until_settled`: the end offsets that were seen first.
        self.stops: Offsets | None = None
        self._stopping = False
        # Until then a fault is the user's to fix, and afterwards it is waited out.
        self._started = options.dealt
        self._may_oust = options.dealt
        writer.on_wait = self.leave_if_stopping

    def stop(self) -> None:
        """Makes `run` return after the commit in hand. Safe in a signal handler."""
        self._stopping = True

    def leave_if_stopping(self) -> None:
        if self._stopping:
            raise _Stopped

    def run(self) -> None:
        # Every shard reads the same messages, so the first speaks for all.
        settings, first = self.settings, self.writer.shard == 0
        with suppress(_Stopped), ExitStack() as stack:
            topics = self._opened(lambda: event_topics(settings))
            monitor = Monitor(settings, topics, control_topic_name(settings), copying=first)
            stack.callback(monitor.close)
            dead_letters = None
            if settings.stream.dead_letter_topic and first:
                dead_letters = self._opened(lambda: DeadLetters(settings, self.leave_if_stopping))
                stack.callback(dead_letters.close)
            stack.callback(self.witness.leave, self.writer.shard)
            stack.callback(self.writer.close)
            stack.callback(self.writer.unload)
            self._run_through_faults(monitor, dead_letters)

    def _opened(self, opening: Callable[[], T]) -> T:
        return patiently(opening, self.leave_if_stopping) if self._started else opening()

    def _run_through_faults(self, monitor: Monitor, dead_letters: DeadLetters | None) -> None:
        last_fault = ""
        while True:
            try:
                self._acquire()
                self.phase = Phase.LOADING
                # Before the load, which is costly to repeat while Kafka is down.
                topics = event_topics(self.settings)
                beginnings = self._load(topics)
                with closing(_Term(self, monitor, dead_letters)) as term:
                    term.resume(topics, beginnings)
                    self._started, self.phase, last_fault = True, Phase.CONSUMING, ""
                    return term.run()
            except (Fenced, Unavailable) as fault:
                if not (self._started or isinstance(fault, Fenced | RedisFull)):
                    raise
                if str(fault) != last_fault:
                    log.warning("%s; will load again from Redis.", str(fault).rstrip("."))
                self.phase, last_fault = Phase.RECOVERING, str(fault)
                # The next in line may be able to reach what this process cannot.
                self.writer.close()
                self.writer.unload()
                self._sleep(1 if isinstance(fault, Unavailable) else _TICK)

    def _acquire(self) -> None:
        self.leave_if_stopping()
        if not self.writer.acquire():
            self._started, self.phase = True, Phase.STANDING_BY
            log.info("Another process owns the namespace %s. Standing by.", self.settings.namespace)
            # A holder that is cut off from the group, or is deep in a load, does not let go.
            patience = time.monotonic() + (LEASE_SECONDS if self._may_oust else float("inf"))
            while not self.writer.acquire("consumer" if time.monotonic() > patience else ""):
                self.witness.look()
                self._sleep(2 * _TICK)
        self._may_oust = False

    def _load(self, topics: list[Topic]) -> Beginnings:
        """Returns where to begin the topics that the shard has no offsets for, if that is set."""
        shard = self.writer.shard
        rebuild = self.witness.check(shard, topics, self.options.start, self.leave_if_stopping)
        while (agreed := self.witness.agreed_beginnings(shard, topics)) is None:
            self._sleep(_TICK)
        self.writer.load(rebuild.settings if rebuild else None, lost=rebuild is not None)
        return (rebuild.beginnings if rebuild and not shard else {}) | agreed

    def _sleep(self, seconds: float) -> None:
        for _ in range(round(seconds / _TICK)):
            self.leave_if_stopping()
            time.sleep(_TICK)


class _Term:
    """One spell as the owner of the namespace, from a load until the end or the next fault."""

    def __init__(
        self, consumer: Consumer, monitor: Monitor, dead_letters: DeadLetters | None
    ) -> None:
        settings, options = consumer.settings, consumer.options
        self._consumer, self._writer = consumer, consumer.writer
        self._monitor, self._dead_letters = monitor, dead_letters
        self._stored = msgspec.convert(self._writer.positions, Positions)
        self._intake = Intake(settings, self._stored.proven_mapping, options.skip_unusable)
        self._pacer = Pacer(settings.stream.refresh_share)
        self._control = Control(
            settings, self._writer, consumer.unpublished, consumer.leave_if_stopping
        )
        self._source = Source(settings, options.start)
        self._stored_lag: int | None = None
        self._first_ends: Offsets = {}
        self._next_tick = 0.0
        self._bar: tqdm | None = None

    def resume(self, topics: list[Topic], beginnings: Beginnings) -> None:
        consumer, source, stored = self._consumer, self._source, self._stored
        source.follow(topics, beginnings | stored.topics)
        stored.beginnings |= {
            n: at for n, at in source.positions().items() if n not in stored.topics
        }
        self._first_ends = dict(source.ends)
        if consumer.options.until_settled:
            consumer.stops = consumer.stops or dict(source.ends)
            source.stop_at(consumer.stops)
        self._control.catch_up()
        names = [topic.name for topic in topics]
        log.info("Reading %s: %s messages are waiting.", ", ".join(names), f"{source.lag:,}")
        if consumer.options.start.since is not None and self._stored.topics.keys() & names:
            log.info("--from does not apply where the namespace already has offsets.")

    def run(self) -> None:
        while not self._source.finished:
            self._consumer.leave_if_stopping()
            self._tick()
            self._read()
            self._refresh()
        self._intake.refuse_if_holding()
        self._writer.head.rebuilding = False
        self._commit(EventBatch())
        self._record_origin()
        self._show_progress(0, backlog=False)
        self._writer.settle()

    def close(self) -> None:
        self._show_progress(0, backlog=False)
        self._source.close()
        self._control.close()

    def _tick(self) -> None:
        if time.monotonic() < self._next_tick:
            return
        self._record_origin()
        seen = self._monitor.topics
        self._control.step(seen.get(control_topic_name(self._consumer.settings)))
        if any(seen[topic.name] != topic for topic in self._source.topics):
            self._follow_changed_topics()
        self._end_rebuild_if_caught_up()
        self._next_tick = time.monotonic() + _TICK

    def _end_rebuild_if_caught_up(self) -> None:
        head, offsets = self._writer.head, self._source.offsets
        waiting = (offsets.get(p, end) < end for p, end in self._first_ends.items())
        if head.rebuilding and not (self._intake.holding or any(waiting)):
            head.rebuilding = False
            self._commit(EventBatch())

    def _record_origin(self) -> None:
        writer = self._writer
        origin = Origin.of(writer.head, self._stored, writer.engine.settings)
        self._consumer.witness.record(writer.shard, origin)

    def _follow_changed_topics(self) -> None:
        topics = event_topics(self._consumer.settings)
        if topics != self._source.topics:
            self._source.follow(topics, self._source.positions())
            log.info("Now reading %d partitions.", len(self._source.offsets))

    def _read(self) -> None:
        source = self._source
        wait = _TICK if self._writer.settled else self._pacer.refresh_due_in(time.monotonic())
        limit = self._intake.message_limit(self._writer.batch_limit)
        if records := source.read(limit, min(max(wait, ROUND_TRIP), _TICK)):
            backlog = source.backlogged or source.lag > _BACKLOG_LAG
            self._apply(records)
            self._pacer.events_came(time.monotonic(), backlog)
            self._show_progress(len(records), backlog)
        elif not self._intake.holding and self._moved_without_records():
            self._commit(EventBatch())

    def _moved_without_records(self) -> bool:
        """Transaction markers move the offsets too, and an idle start must record its lag of 0."""
        if self._stored_lag is None:
            return self._source.lag == 0
        return (self._source.offsets, self._source.lag) != (
            self._monitor.committed,
            self._stored_lag,
        )

    def _apply(self, records: list[ConsumerRecord]) -> None:
        # Decoding may have to wait for a schema registry.
        if taken := patiently(lambda: self._intake.take(records), self._consumer.leave_if_stopping):
            records, batch = taken
            if batch.rejected and self._dead_letters:
                self._dead_letters.send(records, batch.rejected)
            self._commit(batch)

    def _commit(self, batch: EventBatch) -> None:
        source, totals = self._source, self._consumer.totals
        self._stored.topics |= source.positions()
        self._stored.proven_mapping = self._intake.proven_mapping
        self._stored_lag = source.lag
        started = time.perf_counter()
        self._writer.write(batch, msgspec.to_builtins(self._stored), self._stored_lag)
        self._consumer.on_commit(time.perf_counter() - started)
        self._monitor.committed = dict(source.offsets)
        totals.events += len(batch)
        totals.rejected += len(batch.rejected)
        totals.ignored += batch.ignored

    def _refresh(self) -> None:
        now = time.monotonic()
        if not self._writer.settled and not self._pacer.refresh_due_in(now):
            self._writer.refresh(self._pacer.refresh_length(now))
            self._pacer.refreshed(now, time.monotonic())

    def _show_progress(self, count: int, backlog: bool) -> None:
        if backlog:
            if self._bar is None:
                self._bar = progress("Catching up", unit="messages")
            self._bar.total = self._bar.n + count + self._source.lag
            self._bar.update(count)
        elif self._bar is not None:
            self._bar.close()
            self._bar = None
