"""A stream that keeps flowing, and the record of what it should add up to."""

import json
import random
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from streamrec.events.batch import SECOND
from streamrec.settings import Settings
from streamrec.stream.sender import Message, Sender

Event = tuple[str, str, int]
USERS, ITEMS = 200, 250
CRAWLER, HIT = "crawler", "hit"
_START = 1_700_000_000
_ITEMS_OF_A_USER, _ITEMS_OF_THE_CRAWLER = 60, 150
_PAUSE = 0.1


def message_of(event: Event) -> Message:
    user, item, time = event
    value = {"user": user, "item": item, "time": time // SECOND}
    return Message(user.encode(), json.dumps(value).encode())


class Flow:
    """Has repeats, late events, a crawler, and an item with ever more users.

    An event that is applied twice counts once, so it would hide a doubled commit. Each batch
    therefore holds one broken message, and those are counted every time.
    """

    def __init__(self, job: Settings, seed: int) -> None:
        self.events: list[Event] = []
        self.broken = 0
        self._job, self._rng = job, random.Random(seed)
        self._sender = Sender(job, job.topic[0], partitions=2)
        self._lock, self._closing = threading.RLock(), threading.Event()
        self.send(self.made_up(600))
        self._thread = threading.Thread(target=self._flow, daemon=True)
        self._thread.start()

    def made_up(self, count: int) -> list[Event]:
        return [self._event(len(self.events) + n) for n in range(count)]

    def send(self, events: list[Event]) -> None:
        with self._lock:
            self._sender.send([*map(message_of, events), Message(None, b"broken")])
            self.events += events
            self.broken += 1

    def send_unrecorded(self, events: Iterable[Event]) -> None:
        self._sender.send(map(message_of, events))

    @contextmanager
    def held(self) -> Iterator[None]:
        with self._lock:
            yield

    def reconnect(self) -> None:
        """Also creates a missing topic, and finds new partitions."""
        with self._lock:
            self._sender.close()
            self._sender = Sender(self._job, self._job.topic[0], partitions=2)

    def close(self) -> None:
        self._closing.set()
        self._thread.join()
        self._sender.close()

    def _flow(self) -> None:
        while not self._closing.wait(_PAUSE):
            with self._lock:
                self.send(self.made_up(4) + self._rng.sample(self.events, 1))

    def _event(self, number: int) -> Event:
        rng = self._rng
        time = (_START + 120 * (number - int(2000 * rng.random() ** 8))) * SECOND
        kind, user = rng.random(), int(USERS * rng.random() ** 2)
        if kind < 0.05:
            return CRAWLER, f"i{rng.randrange(_ITEMS_OF_THE_CRAWLER)}", time
        if kind < 0.08:
            return f"fan-{number}", HIT, time
        item = (7 * user + int(_ITEMS_OF_A_USER * rng.random() ** 2)) % ITEMS
        return f"u{user}", HIT if kind < 0.1 else f"i{item}", time
