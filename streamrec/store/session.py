"""A writer's hold on one shard, from taking the fence until it loses it."""

import logging
import secrets
import time
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from concurrent.futures import wait as wait_for
from typing import TypeVar

import msgspec
import numpy as np
import redis

from streamrec.errors import StreamrecError, Unavailable
from streamrec.store import codec
from streamrec.store.commit import Commit, lost_fence
from streamrec.store.connection import Client, RedisFull, call, delete_keys, node_of, redis_errors
from streamrec.store.head import Head
from streamrec.store.keys import GenerationKeys, Keys
from streamrec.store.lease import Lease
from streamrec.store.rights import refuse_missing_rights

T = TypeVar("T")
log = logging.getLogger("streamrec")

CHANGES_KEPT = 512
_POLICY_CHECK_SECONDS = 2.0
_RESENDS = 3
# A batch's commit and a refresh's, so that neither keeps the next batch from being computed.
_MOST_IN_FLIGHT = 2


class Session:
    def __init__(
        self, client: Client, keys: Keys, lease: Lease, on_full: Callable[[RedisFull], None]
    ) -> None:
        """Takes the fence, which from now on turns away the commits of any earlier writer."""
        self._client, self._keys, self._on_full = client, keys, on_full
        self._epoch = secrets.token_hex(8)
        self._commits = 0
        self._policy_due = 0.0
        self._courier = ThreadPoolExecutor(1, "commit")
        self._in_flight: deque[Future[None]] = deque()
        self._refuse_eviction()
        refuse_missing_rights(client, keys)
        self._patiently(lambda: lease.take_fence(self._fence(0)))

    def send(
        self,
        commit: Commit,
        head: Head | None = None,
        *,
        wait: bool = True,
        follow: Callable[[list[int]], Iterable[Commit]] = lambda lengths: (),
    ) -> None:
        """Commits, and with a head tells readers.

        `follow` is given the lengths of the appended values, and may answer with more commits.
        Without `wait` all this runs on a thread, and a later call raises what went wrong.
        """
        self.flush(leaving=0 if wait else _MOST_IN_FLIGHT - 1)
        self._refuse_eviction()
        keys = self._keys
        if head:
            head.epoch, head.committed_at = self._epoch, time.time()
            if commit.changed:
                head.version += 1
                entry = np.array([head.version % 2**32, *commit.changed], codec.NUMBER)
                commit.command("LPUSH", keys.changed, [entry.tobytes()])
                commit.command("LTRIM", keys.changed, [0, CHANGES_KEPT - 1])
            commit.set([keys.head], [msgspec.json.encode(head)])
        if wait:
            self._deliver(commit, follow)
        else:
            earlier = self._in_flight[-1] if self._in_flight else None
            self._in_flight.append(self._courier.submit(self._deliver, commit, follow, earlier))

    def flush(self, leaving: int = 0) -> None:
        """Waits for the commits that are on their way. After a failure, none is left."""
        while len(self._in_flight) > leaving:
            if error := self._in_flight.popleft().exception():
                wait_for(self._in_flight)
                self._in_flight.clear()
                raise error

    def check(self) -> None:
        """Raises `Fenced` as the next commit would. One that is on its way does that itself."""
        if self._in_flight and not self._in_flight[-1].done():
            return
        self.flush()
        if call(self._client, "GET", self._keys.fence) != self._fence(self._commits).encode():
            raise lost_fence()

    def new_generation(self) -> str:
        """Listed before it is written, so that what a crash leaves of it can be found."""
        generation, commit = secrets.token_hex(4), Commit()
        commit.command("SADD", self._keys.generations, [generation])
        self.send(commit)
        return generation

    def delete_generations(self, but: str | None) -> None:
        listed = {name.decode() for name in call(self._client, "SMEMBERS", self._keys.generations)}
        for generation in listed - {but}:
            # A writer that has been replaced must not delete what its successor is building.
            self.check()
            delete_keys(self._client, GenerationKeys(self._keys, generation).prefix)
            call(self._client, "SREM", self._keys.generations, generation)

    def _deliver(
        self,
        commit: Commit,
        follow: Callable[[list[int]], Iterable[Commit]],
        earlier: Future[None] | None = None,
    ) -> None:
        if earlier:
            # After a failure the fence has not moved, and would let this commit skip that one.
            earlier.result()
        for following in follow(self._commit(commit)):
            self._commit(following)

    def _commit(self, commit: Commit) -> list[int]:
        fences = self._fence(self._commits), self._fence(self._commits + 1)
        lengths = self._patiently(lambda: commit.send(self._client, self._keys.fence, *fences))
        self._commits += 1
        return lengths

    def _fence(self, commits: int) -> str:
        return f"{self._epoch}:{commits}"

    def _patiently(self, write: Callable[[], T]) -> T:
        """Waits while Redis is full, and sends again if the reply was lost."""
        resends = _RESENDS
        while True:
            try:
                return write()
            except RedisFull as full:
                self._on_full(full)
            except Unavailable as error:
                lost = isinstance(error.__cause__, redis.ConnectionError | redis.TimeoutError)
                if not (lost and resends):
                    raise
                resends -= 1
            time.sleep(0.25)

    def _refuse_eviction(self) -> None:
        if time.monotonic() < self._policy_due:
            return
        self._policy_due = time.monotonic() + _POLICY_CHECK_SECONDS
        node = node_of(self._client, self._keys.fence)
        with redis_errors():
            try:
                policy = node.info("memory").get("maxmemory_policy", "")
            except redis.ResponseError as error:
                log.debug("Cannot see whether Redis evicts keys: %s", error)
                return
        if policy.startswith("allkeys"):
            raise EvictingRedis(
                f"Redis has maxmemory-policy {policy}, which would silently drop state: "
                "set it to noeviction"
            )


class EvictingRedis(StreamrecError):
    """Redis is set to drop keys when it is full."""
