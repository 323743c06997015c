"""Reading a namespace: a valid state, and the users that a lookup is about."""

import threading
from collections.abc import Callable, Iterator, Sequence
from itertools import repeat
from typing import Any, TypeVar

import numpy as np

from streamrec.errors import EmptyNamespace
from streamrec.models.state import USER_KINDS, Kind, Visitor
from streamrec.store import codec, fact_reads
from streamrec.store.cache import StoredState
from streamrec.store.connection import Client, call, values_in
from streamrec.store.head import GenerationGone, decode_head, read_heads
from streamrec.store.keys import Keys, named
from streamrec.store.merged import MergedState

T = TypeVar("T")
Served = StoredState | MergedState
Lookup = Callable[[Served, list[Visitor]], T]
_TRIES = 5
_USERS_AT_ONCE = 1_000


class Reading:
    """Safe to share between threads. With a warm cache, a lookup is one round trip per shard."""

    def __init__(self, client: Client, namespace: str) -> None:
        self._client, self._namespace = client, namespace
        self._lock = threading.RLock()
        self._shards: list[StoredState] = []
        self._merged: MergedState | None = None

    def read(
        self, users: Sequence[str], lookup: Lookup[T], *, own_rows: Sequence[Kind] = USER_KINDS
    ) -> T:
        """Calls `lookup` with the state and the users as they are now. It may be called again."""
        return self._retrying(lambda shards: self._read(shards, list(users), lookup, own_rows))

    def users(self) -> Iterator[list[str]]:
        """Every user once, in parts. A rebuild numbers them anew, so the ids are remembered."""
        done: set[str] = set()
        numbering, numbers = None, range(0)

        def next_part(state: StoredState, _: list[Visitor]) -> list[bytes | None]:
            nonlocal numbering, numbers
            if state.numbering != numbering:
                numbering, numbers = state.numbering, range(state.head.user_numbers)
            names = values_in(self._client, state.keys.user_names, numbers[:_USERS_AT_ONCE])
            state.fetch([])
            numbers = numbers[_USERS_AT_ONCE:]
            return names

        while names := self._read_first([], next_part):
            users = [user for name in names if name and (user := name.decode()) not in done]
            done.update(users)
            yield users

    def cooccurrences(self, item: str, others: Sequence[str]) -> list[int]:
        return self.read([], lambda state, _: state.cooccurrences(item, others))

    def precursors(self, user: str) -> list[str]:
        def lookup(state: StoredState, visitors: list[Visitor]) -> list[str]:
            return fact_reads.precursors(self._client, state, user, visitors[0])

        return self._read_first([user], lookup)

    def _read_first(self, users: list[str], lookup: Callable[[Any, list[Visitor]], T]) -> T:
        """For facts that every shard holds in full."""
        return self._retrying(lambda shards: self._read(shards[:1], users, lookup, ()))

    def _retrying(self, read: Callable[[list[StoredState]], T]) -> T:
        for _ in range(_TRIES):
            known = self._shards
            try:
                self._shards = shards = known or [
                    StoredState(self._client, Keys(self._namespace, n), head)
                    for n, head in enumerate(read_heads(self._client, self._namespace))
                ]
                return read(shards)
            except GenerationGone:
                self._shards = []
            except EmptyNamespace:
                # It may come back with another number of shards.
                self._shards = []
                if not known:
                    raise
        raise GenerationGone

    def _read(
        self,
        shards: list[StoredState],
        users: list[str],
        lookup: Lookup[T],
        own_rows: Sequence[Kind],
    ) -> T:
        fetched = [self._fetch(state, users, own_rows) for state in shards]
        with self._lock:
            visitors = list(map(self._advance, shards, fetched, repeat(len(users))))
            if len(shards) == 1:
                return lookup(shards[0], visitors[0])
            merged = self._merged
            if not merged or merged.shards is not shards or not merged.is_valid():
                merged = self._merged = MergedState(shards)
            merged.advance()
            return lookup(merged, list(map(merged.visitor, users, zip(*visitors, strict=True))))

    def _fetch(self, state: StoredState, users: list[str], own_rows: Sequence[Kind]) -> list[Any]:
        keys = named(state.keys.history, users)
        for kind in own_rows:
            keys += named(state.keys.rows[kind], users)
        shard = state.shard_keys
        return call(self._client, "MGET", shard.head, shard.catalogue_version, *keys)

    def _advance(self, state: StoredState, fetched: list[Any], users: int) -> list[Visitor]:
        stored_head, state.catalogue_version, *values = fetched
        if stored_head != state.stored_head:
            keys, known = state.shard_keys, state.head
            head = decode_head(stored_head, keys)
            if head.epoch == known.epoch and head.committed_at < known.committed_at:
                # Either another thread has overtaken this one, or Redis has gone back in time.
                stored_head = call(self._client, "GET", keys.head)
                head = decode_head(stored_head, keys)
            head.refuse_if_rebuilding(keys.namespace)
            if head.generation != known.generation:
                raise GenerationGone
            state.advance(head)
            state.stored_head = stored_head
        now = state.head.now or 0
        return [_visitor(now, *values[n::users]) for n in range(users)]


def _visitor(now: int, history: bytes | None, *own_rows: bytes | None) -> Visitor:
    if not history:
        return Visitor()
    table = np.frombuffer(history, codec.TIMED)
    idle = now - int.from_bytes(history[-8:], "little", signed=True)
    items = table["number"].astype(np.intp)
    return Visitor(items, table["time"], idle, *[row or b"" for row in own_rows])
