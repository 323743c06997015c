"""One `consume` process: a consumer for each shard that it holds."""

import logging
import threading
from collections import defaultdict
from collections.abc import Callable, Mapping
from concurrent.futures import FIRST_EXCEPTION, Future, ThreadPoolExecutor, wait
from contextlib import closing
from dataclasses import replace
from typing import Any

from streamrec.settings import Settings
from streamrec.store.connection import connect
from streamrec.store.head import shard_count
from streamrec.store.writer import Writer
from streamrec.stream.consumer import Consumer, Options, Phase, Totals
from streamrec.stream.deal import Deal
from streamrec.stream.origins import Witness
from streamrec.stream.positions import Offsets, Start
from streamrec.stream.source import Source
from streamrec.stream.topics import event_topics

log = logging.getLogger("streamrec")
_POLL = 0.3
_WORST_FIRST = Phase.RECOVERING, Phase.LOADING, Phase.CONSUMING, Phase.STANDING_BY
_this_thread = threading.local()


class Worker:
    """Several shards run on a thread each. A fault that stops one of them stops them all."""

    def __init__(self, settings: Settings, named: Mapping[str, Any], options: Options) -> None:
        """`named` are the model settings that the user named."""
        self.settings, self._named, self._options = settings, named, options
        self.on_commit: Callable[[float], None] = lambda _: None
        self.held: dict[int, Consumer] = {}
        self.totals_by_shard: dict[int, Totals] = defaultdict(Totals)
        self._client = connect(settings.redis)
        self._witness = Witness(settings, self._client)
        self._runs: list[Future[None]] = []
        self._idle_phase = Phase.LOADING
        self._stopping = False

    @property
    def totals(self) -> Totals:
        """Every shard reads every message, so these are of the shard that has read most."""
        return max(self.totals_by_shard.values(), key=lambda t: t.messages, default=Totals())

    @property
    def phase(self) -> Phase:
        phases = [consumer.phase for consumer in list(self.held.values())]
        return min(phases, key=_WORST_FIRST.index, default=self._idle_phase)

    def stop(self) -> None:
        """Makes `run` return after the commits in hand. Safe in a signal handler."""
        self._stopping = True
        for consumer in list(self.held.values()):
            consumer.stop()

    def run(self) -> None:
        with closing(self._client):
            shards = shard_count(self._client, self.settings.namespace, self._named)
            # A namespace that is flushed must come back with as many shards.
            self._named = {**self._named, "shards": shards}
            if shards == 1:
                self._consumer(0).run()
            elif self._options.until_settled:
                self._settle_all(shards)
            else:
                self._run_dealt(shards)
        self._raise_faults()

    def _settle_all(self, shards: int) -> None:
        stops = self._end_offsets()
        with ThreadPoolExecutor(shards) as threads:
            try:
                for shard in range(shards):
                    self._start(threads, shard, stops)
                wait(self._runs, return_when=FIRST_EXCEPTION)
            finally:
                self.stop()

    def _end_offsets(self) -> Offsets:
        with closing(Source(self.settings, Start())) as source:
            source.follow(event_topics(self.settings), {})
            return source.ends

    def _run_dealt(self, shards: int) -> None:
        # A wrong topic is the user's to fix, even on a worker that would only stand by.
        event_topics(self.settings)
        self._options = replace(self._options, dealt=True)
        # A shard that comes back may find its last thread still in a load.
        with closing(Deal(self.settings, shards)) as deal, ThreadPoolExecutor(2 * shards) as pool:
            try:
                while not self._stopping:
                    self._witness.look()
                    if (hand := deal.hand(_POLL)) is not None or self.held:
                        self._hold(pool, hand or set())
                    self._raise_faults()
            finally:
                self.stop()

    def _hold(self, threads: ThreadPoolExecutor, hand: set[int]) -> None:
        if hand == self.held.keys() and self._idle_phase is Phase.STANDING_BY:
            return
        self._idle_phase = Phase.STANDING_BY
        if hand:
            log.info("Holding shards: %s.", ", ".join(map(str, sorted(hand))))
        else:
            log.info("No shard is dealt to this process. Standing by.")
        for shard in self.held.keys() - hand:
            self.held.pop(shard).stop()
        for shard in sorted(hand - self.held.keys()):
            self._start(threads, shard)

    def _start(self, threads: ThreadPoolExecutor, shard: int, stops: Offsets | None = None) -> None:
        consumer = self._consumer(shard)
        consumer.stops = stops
        self._runs.append(threads.submit(_run_labelled, consumer))

    def _consumer(self, shard: int) -> Consumer:
        writer = Writer(self._client, self.settings.namespace, self._named, "consumer", shard)
        consumer = Consumer(self.settings, writer, self._options, self._witness)
        consumer.totals = self.totals_by_shard[shard]
        consumer.on_commit = lambda seconds: self.on_commit(seconds)
        self.held[shard] = consumer
        if self._stopping:
            consumer.stop()
        return consumer

    def _raise_faults(self) -> None:
        for run in [run for run in self._runs if run.done()]:
            self._runs.remove(run)
            run.result()


def _run_labelled(consumer: Consumer) -> None:
    _this_thread.shard = consumer.writer.shard
    log.addFilter(_name_the_shard)
    consumer.run()


def _name_the_shard(record: logging.LogRecord) -> bool:
    if hasattr(_this_thread, "shard"):
        record.fields = {"shard": _this_thread.shard}
    return True
