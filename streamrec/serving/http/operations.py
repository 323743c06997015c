"""How an operation is declared, and how a request becomes its argument."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum
from typing import Any, get_type_hints
from urllib.parse import parse_qsl

import msgspec
from msgspec import inspect
from starlette.exceptions import HTTPException
from starlette.requests import Request

from streamrec.events.limits import MESSAGE_SIZE, TOO_LARGE, Unusable
from streamrec.events.parsing import parse_json
from streamrec.models.registry import MODELS
from streamrec.serving.http.access import Access

JSON = "application/json"


class Lane(Enum):
    """Where an operation runs. Changes wait for Kafka, and must not take the lookups' threads."""

    LOOP = "on the event loop, since a list takes little longer than the trip to a thread"
    GATHERED = "on the event loop, as a coroutine that shares its work with other requests"
    LOOKUPS = "on the threads for long lookups"
    CHANGES = "on the threads for changes"


@dataclass(frozen=True)
class Operation:
    """`run(service, asked)` gives the answer. Its docstring and the type of `asked` go to OpenAPI.

    A GET takes `asked` from the query, and a POST from its JSON body.
    """

    method: str
    path: str
    run: Callable[[Any, Any], Any]
    answer: Any
    access: Access = Access.READ
    lane: Lane = Lane.LOOKUPS
    media_type: str = JSON
    needs_redis: bool = True

    @functools.cached_property
    def asked(self) -> Any:
        return get_type_hints(self.run, include_extras=True)["asked"]

    @functools.cached_property
    def _list_fields(self) -> set[str]:
        info = inspect.type_info(self.asked)
        assert isinstance(info, inspect.StructType)
        return {field.name for field in info.fields if _is_list(field.type)}

    async def read(self, request: Request) -> Any:
        try:
            if self.method == "GET":
                given = self._from_query(request.scope["query_string"])
                return msgspec.convert(given, self.asked, strict=False)
            return msgspec.convert(parse_json(await _body(request)), self.asked)
        except msgspec.ValidationError as error:
            raise HTTPException(400, _advice(error)) from None
        except Unusable as problem:
            raise HTTPException(400, f"The body is unusable: {problem}") from None
        except UnicodeError:
            raise HTTPException(400, "The request is not valid UTF-8") from None

    def _from_query(self, query: bytes) -> dict[str, Any]:
        given: dict[str, Any] = {}
        for name, value in parse_qsl(query.decode(), keep_blank_values=True, errors="strict"):
            if name in self._list_fields:
                given.setdefault(name, []).append(value)
            elif name in given:
                raise HTTPException(400, f"Give `{name}` only once")
            else:
                given[name] = value
        return given


def _advice(error: msgspec.ValidationError) -> str:
    problem, _, where = str(error).partition(" - at `$")
    where = where.strip(".`")
    if where.startswith("model"):
        problem = f"choose one of {', '.join(MODELS)}"
    return f"Fix {where}: {problem}" if where else problem


def _is_list(kind: inspect.Type) -> bool:
    if isinstance(kind, inspect.Metadata):
        return _is_list(kind.type)
    if isinstance(kind, inspect.UnionType):
        return any(map(_is_list, kind.types))
    return isinstance(kind, inspect.CollectionType)


async def _body(request: Request) -> bytes:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MESSAGE_SIZE:
            raise HTTPException(413, f"The body is unusable: {TOO_LARGE}")
    return bytes(body)
