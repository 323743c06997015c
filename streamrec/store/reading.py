"""Reading one shard: a valid state, and the users that a lookup is about."""

import threading
from collections.abc import Callable, Iterator, Sequence
from itertools import zip_longest
from typing import TypeVar

import numpy as np

from streamrec.models.state import NO_ITEMS, NO_ROW, Kind, Visitor
from streamrec.store import codec, fact_reads
from streamrec.store.cache import StoredState
from streamrec.store.connection import Client, call, values_in
from streamrec.store.head import GenerationGone, decode_head, read_head
from streamrec.store.keys import Keys, named

T = TypeVar("T")
Lookup = Callable[[StoredState, list[Visitor]], T]
_TRIES = 5
_USERS_AT_ONCE = 1_000


class ShardReading:
    """Safe to share between threads. With a warm cache, a lookup is one round trip."""

    def __init__(self, client: Client, keys: Keys) -> None:
        self._client, self._keys = client, keys
        self._lock = threading.RLock()
        self._state: StoredState | None = None

    def read(self, users: Sequence[str], lookup: Lookup[T], *, with_decay: bool = True) -> T:
        """Calls `lookup` with the state and the users as they are now. It may be called again."""
        for _ in range(_TRIES):
            try:
                return self._read(list(users), lookup, with_decay)
            except GenerationGone:
                self._state = None
        raise GenerationGone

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

        while names := self.read([], next_part):
            users = [user for name in names if name and (user := name.decode()) not in done]
            done.update(users)
            yield users

    def cooccurrences(self, item: str, others: Sequence[str]) -> list[int]:
        return self.read([], lambda state, _: state.cooccurrences(item, others))

    def precursors(self, user: str) -> list[str]:
        def lookup(state: StoredState, visitors: list[Visitor]) -> list[str]:
            return fact_reads.precursors(self._client, state, user, visitors[0])

        return self.read([user], lookup)

    def _read(self, users: list[str], lookup: Lookup[T], with_decay: bool) -> T:
        state = self._state
        if state is None:
            state = self._state = StoredState(
                self._client, self._keys, read_head(self._client, self._keys)
            )
        keys = named(state.keys.history, users)
        if with_decay:
            keys += named(state.keys.rows[Kind.DECAY], users)
        stored_head, catalogue_version, *values = call(
            self._client, "MGET", self._keys.head, self._keys.catalogue_version, *keys
        )
        with self._lock:
            if stored_head != state.stored_head:
                self._advance(state, stored_head)
            state.catalogue_version = catalogue_version
            stored = zip_longest(values[: len(users)], values[len(users) :])
            return lookup(state, [_visitor(*each, state.head.now or 0) for each in stored])

    def _advance(self, state: StoredState, stored_head: bytes | None) -> None:
        head, known = decode_head(stored_head, self._keys), state.head
        if head.epoch == known.epoch and head.committed_at < known.committed_at:
            # Either another thread has overtaken this one, or Redis has gone back in time.
            stored_head = call(self._client, "GET", self._keys.head)
            head = decode_head(stored_head, self._keys)
        if head.generation != known.generation:
            raise GenerationGone
        state.advance(head)
        state.stored_head = stored_head or b""


def _visitor(history: bytes | None, decay: bytes | None, now: int) -> Visitor:
    if not history:
        return Visitor(NO_ITEMS)
    items = np.frombuffer(history, codec.TIMED)["number"].astype(np.intp)
    idle = now - int.from_bytes(history[-8:], "little", signed=True)
    return Visitor(items, codec.decode_row(decay) if decay else NO_ROW, idle)
