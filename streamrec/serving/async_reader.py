"""The reader for asyncio programs."""

import asyncio
import functools
from collections.abc import AsyncIterator, Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import Any, Concatenate, ParamSpec, TypeVar, Unpack

from streamrec.models.registry import DEFAULT_MODEL
from streamrec.serving.query import Filters
from streamrec.serving.reader import DEFAULT_URL, USERS_AT_ONCE, Reader
from streamrec.serving.results import Recommendations
from streamrec.store.connection import Client

P = ParamSpec("P")
T = TypeVar("T")
_THREADS = 8


def _awaitable(
    lookup: Callable[Concatenate[Reader, P], T],
) -> Callable[Concatenate["AsyncReader", P], Coroutine[Any, Any, T]]:
    @functools.wraps(lookup)
    async def run(self: "AsyncReader", /, *arguments: P.args, **keywords: P.kwargs) -> T:
        return await self._in_thread(lambda: lookup(self._reader, *arguments, **keywords))

    return run


class AsyncReader:
    """The lookups of `Reader` as coroutines. They run on threads of its own, not on the loop.

    `redis` is a URL or a blocking client, as for `Reader`.
    """

    def __init__(self, redis: str | Client = DEFAULT_URL, namespace: str = "streamrec") -> None:
        self._reader = Reader(redis, namespace)
        self._threads = ThreadPoolExecutor(_THREADS, "streamrec")

    recommend = _awaitable(Reader.recommend)
    similar = _awaitable(Reader.similar)
    trending = _awaitable(Reader.trending)
    recommend_many = _awaitable(Reader.recommend_many)
    history = _awaitable(Reader.history)
    explain = _awaitable(Reader.explain)
    catalogue = _awaitable(Reader.catalogue)
    cooccurrence = _awaitable(Reader.cooccurrence)
    precursors = _awaitable(Reader.precursors)

    async def export(
        self, n: int = 10, model: str = DEFAULT_MODEL, **filters: Unpack[Filters]
    ) -> AsyncIterator[tuple[str, Recommendations]]:
        """Every user once, with her list, for `async for`."""
        pairs = self._reader.export(n, model, **filters)
        while part := await self._in_thread(lambda: list(islice(pairs, USERS_AT_ONCE))):
            for pair in part:
                yield pair

    async def _in_thread(self, work: Callable[[], T]) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._threads, work)
