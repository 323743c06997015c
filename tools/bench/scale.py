"""How cost grows: from 1 to 10 million events, over shards, and beside heavy hitters."""

import multiprocessing
import random
import resource
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from statistics import median

import numpy as np

from streamrec import Reader
from streamrec.events.batch import EventBatch
from streamrec.events.logs import read_logs
from streamrec.events.settings import InputSettings
from streamrec.store.connection import connect
from streamrec.store.writer import Writer
from tools import servers
from tools.bench.logs import START, Logs, generated
from tools.bench.running import latencies, peak_megabytes, show
from tools.bench.speed import redis_megabytes

PARTS = ["growth", "shards", "hitters"]
_TIMED_EVENTS = 100_000
_RUNS = 3


def run(logs: Logs, parts: Sequence[str]) -> None:
    runs = [("generated-1m", 1), ("generated-10m", 1)] * ("growth" in parts)
    runs += [("generated-10m", 4)] * ("shards" in parts)
    for name, shards in runs:
        print(f"{name}, " + (f"one shard of {shards}" if shards > 1 else "one shard"))
        with servers.Redis() as redis:
            _apart(_stream, redis.url, str(logs.path(name)), shards)
            show("memory of Redis", redis_megabytes(redis), "MB")
            _apart(_restart, redis.url)
            if shards == 1:
                users = [str(random.randrange(50_000)) for _ in range(3000)]
                show("recommend, p50", latencies(Reader(redis.url).recommend, users)[0], "ms")
    if "hitters" in parts:
        print("heavy hitters, as a tenth of the stream")
        with servers.Redis() as redis:
            _hitters(redis.url)


def _apart(work, *arguments) -> None:
    """In a new process, which has its own peak of memory."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        pool.submit(work, *arguments).result()


def _parts(batch: EventBatch, writer: Writer) -> Iterator[EventBatch]:
    start = 0
    while start < len(batch):
        part = slice(start, start := start + writer.batch_limit)
        yield EventBatch(batch.users[part], batch.items[part], batch.times[part])


def _catch_up(writer: Writer, batch: EventBatch) -> None:
    """As a consumer under a backlog does, with a tenth of the time for refreshing."""
    for part in _parts(batch, writer):
        began = time.perf_counter()
        writer.write(part, lag=1_000_000)
        writer.refresh((time.perf_counter() - began) / 10)


def _stream(url: str, path: str, shards: int) -> None:
    with Writer(connect(url), "streamrec", {"shards": shards}) as writer:
        writer.load()
        began, marks = time.perf_counter(), []
        for batch in read_logs([path], InputSettings()):
            _catch_up(writer, batch)
            marks.append((writer.head.events, time.perf_counter() - began))
        writer.write(EventBatch())
        events, seconds = np.array(marks).T
        show("backlog", events[-1] / seconds[-1], "events/s")
        last = seconds[-1] - np.interp(events[-1] * 0.9, events, seconds)
        show("  over its last tenth", events[-1] / 10 / last, "events/s")
        show("  processor time", _cpu_seconds(), "s")
        _settle(writer)
        show("memory of the worker", peak_megabytes("self"), "MB")


def _settle(writer: Writer) -> None:
    derived, began, cpu = writer.engine.derived, time.perf_counter(), _cpu_seconds()
    while derived.stale_since().keys() - {"decay"}:
        writer.refresh(0.05)
    show("refreshing all item rows", time.perf_counter() - began, "s")
    show("  processor time", _cpu_seconds() - cpu, "s")
    began, cpu = time.perf_counter(), _cpu_seconds()
    writer.settle()
    show("sweep of decay scores", time.perf_counter() - began, "s")
    show("  processor time", _cpu_seconds() - cpu, "s")


def _restart(url: str) -> None:
    began = time.perf_counter()
    with Writer(connect(url), "streamrec") as writer:
        writer.load()
        show("restart", time.perf_counter() - began, "s")
        show("  memory of the worker", peak_megabytes("self"), "MB")


def _hitters(url: str) -> None:
    """An ordinary stream, alone and with a crawler's or one item's events mixed in."""
    users, items, times = generated(1_000_000)
    ordinary = EventBatch(list(map(str, users)), list(map(str, items)), times)
    count = _TIMED_EVENTS
    tenth, catalogue = count // 10, list(dict.fromkeys(ordinary.items))
    crawled = _events(["crawler"] * count, _ids("page", count))
    # What came before, and the users and items of every tenth event.
    cases = {
        "ordinary": (EventBatch(), None, None),
        "a crawler with 100,000 items": (crawled, ["crawler"] * tenth, _ids("new", tenth)),
        "the same, walking the catalogue": (crawled, ["crawler"] * tenth, (2 * catalogue)[:tenth]),
        "an item with a million users": (
            _events(_ids("guest", 10 * count), ["hit"] * 10 * count),
            None,
            ["hit"] * tenth,
        ),
    }
    rates: dict[str, list[float]] = {name: [] for name in cases}
    for name, (before, *mixed_in) in [*cases.items()] * _RUNS:
        client = connect(url)
        client.flushall()
        with Writer(client, "hitters") as writer:
            writer.load()
            _catch_up(writer, before)
            head, tail = slice(3 * count), slice(3 * count, 4 * count)
            _catch_up(writer, EventBatch(ordinary.users[head], ordinary.items[head], times[head]))
            mixed = EventBatch(ordinary.users[tail], ordinary.items[tail], times[tail])
            for column, ids in zip((mixed.users, mixed.items), mixed_in, strict=True):
                column[::10] = ids or column[::10]
            writer.write(EventBatch())
            began = time.perf_counter()
            _catch_up(writer, mixed)
            writer.write(EventBatch())
            rates[name].append(count / (time.perf_counter() - began))
    for name, each in rates.items():
        show(name, median(each), "events/s", "ordinary", median(rates["ordinary"]))


def _ids(kind: str, count: int) -> list[str]:
    return [f"{kind}-{n}" for n in range(count)]


def _events(users: list[str], items: list[str]) -> EventBatch:
    return EventBatch(users, items, START - len(users) + np.arange(len(users)))


def _cpu_seconds() -> float:
    return sum(resource.getrusage(resource.RUSAGE_SELF)[:2])
