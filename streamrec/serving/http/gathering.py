"""Requests that arrive together, and differ only in their user, share one trip to Redis."""

import asyncio
from collections.abc import Callable, Hashable, Sequence
from typing import Any, Generic, TypeVar

Query = TypeVar("Query", bound=Hashable)
Answer = TypeVar("Answer")


class Gathering(Generic[Query, Answer]):
    """Nobody waits for company: a group is what one turn of the event loop has brought."""

    def __init__(self, answer_all: Callable[[Query, list[Any]], Sequence[Answer]]) -> None:
        self._answer_all = answer_all
        self._groups: dict[Query, dict[asyncio.Future[Answer], Any]] = {}

    def answer(self, query: Query, user: Any) -> asyncio.Future[Answer]:
        loop = asyncio.get_running_loop()
        group = self._groups.setdefault(query, {})
        if not group:
            loop.call_soon(self._settle, query)
        future = loop.create_future()
        group[future] = user
        return future

    def _settle(self, query: Query) -> None:
        group = {f: user for f, user in self._groups.pop(query).items() if not f.cancelled()}
        try:
            answers = self._answer_all(query, list(group.values()))
        except Exception as error:
            for future in group:
                future.set_exception(error)
        else:
            for future, answer in zip(group, answers, strict=True):
                future.set_result(answer)
