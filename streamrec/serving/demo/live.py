"""A stream that keeps flowing: a thread that stands where Kafka and the consumer would."""

import math
import queue
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import Self

from streamrec.errors import Unavailable
from streamrec.events.batch import EventBatch
from streamrec.store.writer import Writer

# Gives the next events, that many at most.
Feed = Callable[[int], EventBatch]

_TICK = 0.2
_RATE = 40
_LARGEST_BATCH = 40
# Now and then more come than are taken at once, so that there is some lag to see.
_RUSH, _RUSH_SECONDS = 400, 25
_REFRESH_SECONDS = 0.03
_PATIENCE = 60


class LiveStream:
    """Inside the `with` block, only its own thread may touch the writer."""

    def __init__(self, writer: Writer, feed: Feed) -> None:
        self._writer, self._feed = writer, feed
        self._posted: queue.SimpleQueue[tuple[EventBatch, Future[None]]] = queue.SimpleQueue()
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="demo-stream", daemon=True)
        self._taken = 0
        self.latest_users: list[str] = []

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self._thread.join()

    def commit(self, batch: EventBatch) -> None:
        """Returns once readers see the batch."""
        done: Future[None] = Future()
        self._posted.put((batch, done))
        try:
            done.result(_PATIENCE)
        except TimeoutError:
            raise Unavailable("The demo's stream has stopped: see the terminal") from None

    def _run(self) -> None:
        started = time.monotonic()
        while not self._stopping.is_set():
            self._take(_arrivals(time.monotonic() - started) - self._taken)
            if requests := self._writer.requests():
                self._writer.erase(requests)
            self._writer.refresh(_REFRESH_SECONDS)
            self._commit_posted(until=time.monotonic() + _TICK)

    def _take(self, waiting: int) -> None:
        wanted = min(waiting, _LARGEST_BATCH)
        batch = self._feed(wanted)
        self._taken += wanted
        if len(batch) or self._writer.head.lag:
            self._writer.write(batch, lag=waiting - wanted if len(batch) else 0)
            self.latest_users = batch.users or self.latest_users

    def _commit_posted(self, until: float) -> None:
        with suppress(queue.Empty):
            while (wait := until - time.monotonic()) > 0:
                batch, done = self._posted.get(timeout=wait)
                self._writer.write(batch, lag=self._writer.head.lag)
                done.set_result(None)


def _arrivals(seconds: float) -> int:
    """How many events have come in all, at a rate that swells and ebbs."""
    steady = _RATE * (seconds + math.sin(seconds / 3))
    return int(steady) + _RUSH * int(seconds // _RUSH_SECONDS)
