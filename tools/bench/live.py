"""A consumer under 5,000 events a second: how soon an event shows, and how good lists stay."""

import random
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np

from streamrec import Reader, replay
from streamrec.evaluation.data import Dataset
from streamrec.events.batch import EventBatch
from streamrec.models.weights import STARTING_WEIGHTS
from streamrec.settings import Settings
from streamrec.store.connection import connect
from streamrec.store.head import read_head
from streamrec.store.keys import Keys
from streamrec.stream.messages import to_messages
from streamrec.stream.sender import Sender
from tools.bench.logs import split
from tools.bench.running import start, timed
from tools.servers import wait_for

RATE, _MOST_EVENTS = 5000, 200_000
# The first seconds go to warming up the broker and the clients.
_WARM_UP = 0.15
_PINNED = ",".join(f'"{name}"={weight}' for name, weight in STARTING_WEIGHTS.items())


@dataclass
class Delays:
    """In seconds."""

    visible: list[float] = field(default_factory=list)
    reads: list[float] = field(default_factory=list)
    neighbour_ages: list[float] = field(default_factory=list)
    transition_ages: list[float] = field(default_factory=list)


def add_delays(found: Delays, path: Path, data: Dataset, settings: Settings) -> None:
    rng = random.Random(0)
    with _flowing(path, data, settings) as stream:
        while stream.flows():
            found.visible.append(stream.own_event())
            for _ in range(2):
                time.sleep(rng.uniform(0, 0.02))
                user = data.users.names[data.events.users[rng.randrange(len(data) * 4 // 5)]]
                began = time.perf_counter()
                stream.reader.recommend(user)
                found.reads.append(time.perf_counter() - began)
            found.neighbour_ages.append(stream.head().staleness("neighbours"))
            found.transition_ages.append(stream.head().staleness("transitions"))


def ranks(path: Path, data: Dataset, settings: Settings) -> tuple[np.ndarray, np.ndarray]:
    """The ranks of events in lists read just before them, and in a replay's settled lists.

    Both have the starting weights, so that they differ by staleness alone.
    """
    found: dict[int, int] = {}
    with _flowing(path, data, settings, "--set", f"blend.weights={{{_PINNED}}}") as stream:
        while stream.flows():
            place, reader = stream.place(), stream.reader
            for number in list(dict.fromkeys(data.events.users[place : place + 200].tolist()))[:8]:
                user, hers = data.users.names[number], data.places_of(number, len(data))
                had = reader.history(user)
                coming = int([*hers[data.is_first[hers]], -1][len(had)])
                if abs(coming - place) < 1000 and coming not in found:
                    listed = [recommendation.item for recommendation in reader.recommend(user)]
                    item = data.items.names[data.events.items[coming]]
                    if reader.history(user, 1) == had[:1]:
                        found[coming] = listed.index(item) + 1 if item in listed else 0
            time.sleep(0.003)
    settled = replay(data, ["blend"], settings={"blend.weights": STARTING_WEIGHTS})
    _, here, there = np.intersect1d(list(found), settled.scored, return_indices=True)
    return np.array(list(found.values()))[here], settled.ranks("blend")[there]


@contextmanager
def _flowing(path: Path, data: Dataset, settings: Settings, *options: str) -> Iterator["_Stream"]:
    """Ingests the first 80% of the log, and streams what follows."""
    redis = "--redis", settings.redis, "--namespace", settings.namespace
    kafka = "--kafka", settings.kafka, "--topic", settings.topic[0]
    past = len(data) * 4 // 5
    count = min(len(data) - past, _MOST_EVENTS)
    with tempfile.TemporaryDirectory() as folder, Sender(settings, settings.topic[0]) as sender:
        first, then = split(path, Path(folder), past, count)
        timed("ingest", first, *redis, *options)
        with start("consume", *redis, *kafka) as consumer:
            try:
                stream = _Stream(settings, data, sender)
                stream.own_event(patience=600)
                stream.reader.recommend_many(data.users.names[:10_000])
                with start("produce", then, *kafka, "--rate", RATE) as stream.producer:
                    wait_for(lambda: stream.place() > past + count * _WARM_UP, "No events came")
                    yield stream
            finally:
                consumer.terminate()


class _Stream:
    producer: subprocess.Popen

    def __init__(self, settings: Settings, data: Dataset, sender: Sender) -> None:
        self._data, self._sender, self._sent = data, sender, 0
        self.reader = Reader(settings.redis, settings.namespace)
        self.head = partial(read_head, connect(settings.redis), Keys(settings.namespace))
        data.history(0, 0)

    def flows(self) -> bool:
        return self.producer.poll() is None

    def place(self) -> int:
        """About how far the stream has come."""
        return min(self.head().events - self._sent, len(self._data) - 1)

    def own_event(self, patience: float = 60) -> float:
        """From `send` until the reader knows the event."""
        self._sent += 1
        user, (_, items, times) = f"probe-{self._sent}", self._data.events
        event = EventBatch([user], [self._data.items.names[items[0]]], times[:1])
        began = time.perf_counter()
        self._sender.send(to_messages(event))
        while not self.reader.history(user):
            if time.perf_counter() > began + patience:
                raise SystemExit("An event never showed")
            time.sleep(0.001)
        return time.perf_counter() - began
