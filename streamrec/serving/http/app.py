"""The ASGI application: admits a request, runs its operation, and answers in JSON."""

import logging
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, nullcontext
from typing import Any

import msgspec
from anyio import CapacityLimiter, to_thread
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from streamrec.errors import InputError, SettingsError, StreamrecError
from streamrec.serving.http.access import Access, Gate
from streamrec.serving.http.api import OPERATIONS
from streamrec.serving.http.openapi import openapi
from streamrec.serving.http.operations import JSON, Lane, Operation
from streamrec.serving.http.pages import page_routes
from streamrec.serving.http.service import Service

log = logging.getLogger("streamrec")
_encode = msgspec.json.Encoder().encode
_THREADS = {Lane.LOOKUPS: 8, Lane.CHANGES: 64}
# Lists are personal and go stale, and no browser may take an answer for a script or a page.
_HEADERS = [(b"cache-control", b"no-store"), (b"x-content-type-options", b"nosniff")]


def create_app(service: Service, operations: Sequence[Operation] = OPERATIONS) -> Starlette:
    @asynccontextmanager
    async def lifespan(_: Starlette) -> AsyncIterator[None]:
        await to_thread.run_sync(service.events.open)
        yield
        service.events.close()

    api = _Api(service, operations)
    routes = [
        Route(path, api, methods=[each.method for each in operations if each.path == path])
        for path in dict.fromkeys(each.path for each in operations)
    ]
    return Starlette(
        routes=[*routes, *page_routes(openapi(operations))],
        exception_handlers={HTTPException: _routing_error},
        lifespan=lifespan,
    )


class _Api:
    def __init__(self, service: Service, operations: Sequence[Operation]) -> None:
        self._service, self._gate = service, Gate(service.settings.http)
        self._operations = {(each.method, each.path): each for each in operations}
        self._limiters = {lane: CapacityLimiter(size) for lane, size in _THREADS.items()}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started = time.perf_counter()
        method = "GET" if scope["method"] == "HEAD" else scope["method"]
        operation = self._operations[method, scope["route"].path]
        try:
            response = await self._respond(operation, Request(scope, receive))
        except HTTPException as error:
            response = _problem(error.status_code, error.detail, error.headers)
        except ClientDisconnect:
            return
        except Exception as error:
            response = self._failure(operation, error)
        response.raw_headers += _HEADERS
        self._record(operation, response.status_code, time.perf_counter() - started)
        await response(scope, receive, send)

    async def _respond(self, operation: Operation, request: Request) -> Response:
        self._gate.admit(operation.access, dict(request.scope["headers"]))
        asked = await operation.read(request)
        if operation.lane is Lane.GATHERED:
            return _response(await operation.run(self._service, asked))
        if operation.lane is Lane.LOOP:
            return self._run(operation, asked)
        limiter = self._limiters[operation.lane]
        return await to_thread.run_sync(self._run, operation, asked, limiter=limiter)

    def _run(self, operation: Operation, asked: Any) -> Response:
        with self._service.outage if operation.needs_redis else nullcontext():
            return _response(operation.run(self._service, asked))

    def _failure(self, operation: Operation, error: Exception) -> Response:
        if isinstance(error, InputError | SettingsError):
            return _problem(400, str(error))
        if not isinstance(error, StreamrecError):
            log.error("%s %s failed.", operation.method, operation.path, exc_info=error)
            return _problem(500, "The server failed: see its log")
        # Addresses and the namespace's name are not for callers without a key.
        public = operation.access is Access.PUBLIC
        message = "Redis is unreachable or the namespace is empty" if public else str(error)
        return _problem(503, message, {"retry-after": "1"})

    def _record(self, operation: Operation, status: int, seconds: float) -> None:
        self._service.metrics.count_request(operation.method, operation.path, status, seconds)
        if self._service.settings.http.access_log:
            # Never the query, since `forget` cannot take a user's id out of a log.
            fields = {"method": operation.method, "route": operation.path, "status": status}
            log.info("request", extra={"fields": fields | {"ms": round(seconds * 1000, 2)}})


async def _routing_error(_: Request, error: Any) -> Response:
    return _problem(error.status_code, f"{error.detail}: /docs lists the routes", error.headers)


def _response(answer: Any) -> Response:
    return answer if isinstance(answer, Response) else Response(_encode(answer), media_type=JSON)


def _problem(status: int, message: str, headers: Any = None) -> Response:
    text = message.encode(errors="replace").decode()
    return Response(_encode({"error": text}), status, headers, JSON)
