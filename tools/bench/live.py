"""A consumer under 5,000 events a second: how soon an event shows, and how good lists stay."""

import random
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from streamrec import Reader
from streamrec.evaluation.data import Dataset
from streamrec.events.batch import EventBatch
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
# The first seconds go to warming up the broker, the clients and the reader's cache.
_WARM_UP = 0.15


@dataclass
class Live:
    """Seconds, except for `ranks`: by place in the log, that event's rank in a list just before."""

    visible: list[float] = field(default_factory=list)
    reads: list[float] = field(default_factory=list)
    neighbour_ages: list[float] = field(default_factory=list)
    transition_ages: list[float] = field(default_factory=list)
    ranks: dict[int, int] = field(default_factory=dict)


def measure(path: Path, data: Dataset, settings: Settings) -> Live:
    """Ingests the first 80% of the log, and streams what follows."""
    redis = "--redis", settings.redis, "--namespace", settings.namespace
    kafka = "--kafka", settings.kafka, "--topic", settings.topic[0]
    past = len(data) * 4 // 5
    count = min(len(data) - past, _MOST_EVENTS)
    with tempfile.TemporaryDirectory() as folder, Sender(settings, settings.topic[0]) as sender:
        first, then = split(path, Path(folder), past, count)
        timed("ingest", first, *redis)
        with start("consume", *redis, *kafka) as consumer:
            try:
                probe = _Probe(settings, data, sender)
                probe.own_event(patience=600)
                with start("produce", then, *kafka, "--rate", RATE) as producer:
                    wait_for(lambda: probe.place() > past + count * _WARM_UP, "No events came")
                    while producer.poll() is None:
                        probe.step()
                return probe.found
            finally:
                consumer.terminate()


class _Probe:
    def __init__(self, settings: Settings, data: Dataset, sender: Sender) -> None:
        self._data, self._sender = data, sender
        self._reader = Reader(settings.redis, settings.namespace)
        self._client, self._keys = connect(settings.redis), Keys(settings.namespace)
        self._sent, self.found = 0, Live()
        self._random = random.Random(0)
        data.history(0, 0)

    def place(self) -> int:
        """About how far the stream has come."""
        return min(read_head(self._client, self._keys).events - self._sent, len(self._data) - 1)

    def step(self) -> None:
        found, data = self.found, self._data
        found.visible.append(self.own_event())
        for _ in range(2):
            time.sleep(self._random.uniform(0, 0.02))
            user = data.users.names[data.events.users[self._random.randrange(len(data) * 4 // 5)]]
            began = time.perf_counter()
            self._reader.recommend(user)
            found.reads.append(time.perf_counter() - began)
            self._rank_a_coming_event()
        head = read_head(self._client, self._keys)
        found.neighbour_ages.append(head.staleness("neighbours"))
        found.transition_ages.append(head.staleness("transitions"))

    def own_event(self, patience: float = 60) -> float:
        """From `send` until the reader knows the event."""
        self._sent += 1
        user, (_, items, times) = f"probe-{self._sent}", self._data.events
        event = EventBatch([user], [self._data.items.names[items[0]]], times[:1])
        began = time.perf_counter()
        self._sender.send(to_messages(event))
        while not self._reader.history(user):
            if time.perf_counter() > began + patience:
                raise SystemExit("An event never showed")
            time.sleep(0.001)
        return time.perf_counter() - began

    def _rank_a_coming_event(self) -> None:
        data = self._data
        place = min(self.place() + self._random.randrange(200), len(data) - 1)
        number = data.events.users[place]
        user, hers = data.users.names[number], data.places_of(number, len(data))
        had = self._reader.history(user)
        listed = [recommendation.item for recommendation in self._reader.recommend(user)]
        coming = hers[data.is_first[hers]][len(had) :][:1]
        if len(coming) and abs(coming[0] - place) < 1000 and had == self._reader.history(user):
            item = data.items.names[data.events.items[coming[0]]]
            self.found.ranks[int(coming[0])] = listed.index(item) + 1 if item in listed else 0


def ranks_at(live: Live, scored: np.ndarray, ranks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The ranks that were read live, and a replay's ranks of the same events."""
    _, here, there = np.intersect1d(list(live.ranks), scored, return_indices=True)
    return np.array(list(live.ranks.values()))[here], ranks[there]
