"""Every path that a user calls, on one log at a time."""

import itertools
import os
import random
import statistics
import tempfile
from collections.abc import Sequence
from functools import cached_property, partial
from pathlib import Path
from timeit import repeat

import numpy as np

from streamrec import Reader
from streamrec.evaluation.data import Dataset
from streamrec.evaluation.replaying import scored_places
from streamrec.events.entries import CatalogueChange
from streamrec.events.logs import read_logs
from streamrec.events.settings import InputSettings
from streamrec.models.registry import MODELS
from streamrec.serving.catalogue import change_catalogue
from streamrec.settings import Settings
from streamrec.store.connection import connect
from tools import servers
from tools.bench import http, inputs, live, peers
from tools.bench.accuracy import gains
from tools.bench.logs import Logs
from tools.bench.running import Usage, latencies, median_usage, percentiles, show, timed

PARTS = ["ingest", "reads", "http", "backlog", "replay", "live", "staleness", "commands"]
_ON_LARGE_LOGS_ONLY = {"live": 150_000, "staleness": 150_000}
_topics = itertools.count()


def run(logs: Logs, names: Sequence[str], parts: Sequence[str], runs: int, peers: bool) -> None:
    with servers.Redis() as redis, servers.Kafka() as kafka:
        # The first use compiles the kernels.
        timed("ingest", logs.path("tiny"), "--redis", redis.url)
        for name in names:
            paths = Paths(logs, name, redis, kafka.address, runs, with_peers=peers)
            print(f"{name}: {paths.events:,} events")
            for part in parts:
                fitting = len(paths.data) >= _ON_LARGE_LOGS_ONLY.get(part, 0)
                if fitting and (part != "commands" or name == "ml-1m"):
                    getattr(paths, part)()


class Paths:
    def __init__(
        self, logs: Logs, name: str, redis: servers.Redis, kafka: str, runs: int, with_peers: bool
    ) -> None:
        self._logs, self._name, self.data = logs, name, logs.data(name)
        self._redis, self._kafka, self._runs = redis, kafka, runs
        self._with_peers, self._filled = with_peers, False
        # With the duplicates, which the data set has dropped.
        self.events = sum(map(len, read_logs([logs.path(name)], InputSettings())))

    def ingest(self) -> None:
        usage = median_usage(self._runs, self._ingest)
        show("ingest, whole process", usage.seconds, "s")
        rate = self.events / usage.seconds
        show("", rate, "events/s", "rtrec, bulk fit", self._rtrec.get("bulk"))
        if self._name != "tiny":
            elsewhere = "--redis", self._redis.url, "--namespace", "start-up"
            tiny = partial(timed, "ingest", self._logs.path("tiny"), *elsewhere)
            start_up = median_usage(self._runs, tiny).seconds
            show("  after start-up", self.events / (usage.seconds - start_up), "events/s")
        self._show_memory(usage)

    def backlog(self) -> None:
        kafka = "--kafka", self._kafka, "--topic", f"topic-{next(_topics)}"
        produced = timed("produce", self._logs.in_order(self._name), *kafka)
        show("produce", len(self.data) / produced.seconds, "events/s")

        def consume() -> Usage:
            self._empty()
            return timed("consume", *kafka, "--redis", self._redis.url, "--until-settled")

        usage = median_usage(self._runs, consume)
        show("Kafka backlog to settled, whole process", usage.seconds, "s")
        rate = len(self.data) / usage.seconds
        show("", rate, "events/s", "rtrec, incremental fit", self._rtrec.get("incremental"))
        self._show_memory(usage)

    def reads(self) -> None:
        self._fill()
        reader, rng = Reader(self._redis.url), random.Random(0)
        users, items = self.data.users.names, self.data.items.names
        sample = rng.choices(users, k=3000)
        p50 = statistics.median(latencies(reader.recommend, sample)[0] for _ in range(self._runs))
        show("recommend, p50", p50, "ms", "rtrec, in process", self._rtrec.get("read"))
        show("", p50, "ms", "implicit, in process", self._implicit.get("read"))
        for model in list(MODELS)[1:]:
            p50 = latencies(partial(reader.recommend, model=model), sample)[0]
            show(f"recommend with {model}, p50", p50, "ms")
        show("similar, p50", latencies(reader.similar, rng.choices(items, k=3000))[0], "ms")
        everyone = partial(Reader(self._redis.url).recommend_many, users)
        first, *later = (
            len(users) / each for each in repeat(everyone, "gc.enable()", repeat=4, number=1)
        )
        rate = statistics.median(later)
        show("lists for all users", rate, "users/s", "implicit, batch", self._implicit.get("batch"))
        show("  by a new reader", first, "users/s")
        shelved = (CatalogueChange(i, "", [str(n % 50)], n % 3 == 0) for n, i in enumerate(items))
        change_catalogue(Settings(), connect(self._redis.url), shelved)
        self._filled = False
        p50 = latencies(partial(reader.recommend, category="7"), sample)[0]
        show("one category of 50, a third hidden, p50", p50, "ms")

    def http(self) -> None:
        self._fill()
        found = http.measure(self._redis.url, "streamrec")
        show("HTTP", found["requests_per_second"], "requests/s")
        show("HTTP, p90", found["p90_ms"], "ms")

    def replay(self) -> None:
        replaying = partial(timed, "replay", self._logs.path(self._name), "--model", "blend")
        seconds = replaying().seconds
        alike = replaying("--refresh-every", len(self.data) // 5 // 40 + 1).seconds
        theirs, model = None, "neighbours, forward"
        if self._with_peers:
            scored = scored_places(self.data, 0.2)
            theirs = peers.run("alpenglow", self.data, model, scored=scored)[model]["seconds"]
        show("replay of blend, whole process", seconds, "s", "Alpenglow, neighbours", theirs)
        show("  with 40 refreshes, as the peer", alike, "s", "Alpenglow, neighbours", theirs)

    def live(self) -> None:
        found = live.Delays()
        for _ in range(self._runs):
            live.add_delays(found, *self._stream())
        for what, seconds in (("own event visible", found.visible), ("recommend", found.reads)):
            for label, value in zip(("p50", "p99"), percentiles(seconds), strict=True):
                show(f"at {live.RATE:,}/s: {what}, {label}", value, "ms")
        age, refit = statistics.median(found.neighbour_ages), self._implicit.get("refit")
        show("  stalest neighbour row, median", age, "s", "implicit, one refit", refit)
        show("  stalest neighbour row, at worst", max(found.neighbour_ages), "s")
        show("  stalest transition row, median", statistics.median(found.transition_ages), "s")

    def staleness(self) -> None:
        flowing, settled = map(gains, live.ranks(*self._stream()))
        error = 196 * np.std(flowing - settled) / np.sqrt(len(flowing)) / settled.mean()
        share = 100 * flowing.mean() / settled.mean()
        show(f"at {live.RATE:,}/s: NDCG@10 against settled lists", share, f"% ± {error:.1f}")

    def commands(self) -> None:
        self._fill()
        runs = 3 * self._runs
        show("--help", median_usage(runs, lambda: timed("--help")).seconds, "s")
        asking = partial(timed, "recommend", self.data.users.names[0], "--redis", self._redis.url)
        show("recommend as a command", median_usage(runs, asking).seconds, "s")
        with tempfile.TemporaryDirectory() as folder:
            demo = partial(timed, "demo", env=os.environ | {"NUMBA_CACHE_DIR": folder})
            show("first demo", demo().seconds, "s")
            show("later demos", median_usage(self._runs, demo).seconds, "s")
        found = inputs.measure(self._logs.path(self._name))
        show("reading the log as CSV, whole process", found["csv_seconds"], "s")
        show("decoding JSON messages", found["messages_per_second"], "messages/s")

    @cached_property
    def _rtrec(self) -> dict:
        return peers.run("rtrec", self.data) if self._with_peers else {}

    @cached_property
    def _implicit(self) -> dict:
        return peers.run("implicit", self.data, "speed") if self._with_peers else {}

    def _stream(self) -> tuple[Path, Dataset, Settings]:
        self._empty()
        topic = [f"topic-{next(_topics)}"]
        settings = Settings(redis=self._redis.url, kafka=self._kafka, topic=topic)
        return self._logs.in_order(self._name), self.data, settings

    def _empty(self) -> None:
        self._redis.ask("FLUSHALL")
        self._filled = False

    def _fill(self) -> None:
        if not self._filled:
            self._ingest()

    def _ingest(self) -> Usage:
        self._empty()
        self._filled = True
        return timed("ingest", self._logs.path(self._name), "--redis", self._redis.url)

    def _show_memory(self, usage: Usage) -> None:
        show("  memory of the process", usage.megabytes, "MB")
        show("  memory of Redis", redis_megabytes(self._redis), "MB")


def redis_megabytes(redis: servers.Redis) -> float:
    return connect(redis.url).info("memory")["used_memory"] / 1e6
