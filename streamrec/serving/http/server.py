"""Running the application: the socket, and one process or several."""

import gc
import logging
import os
import signal
import socket
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol
from uvicorn.supervisors import Multiprocess

from streamrec.errors import SettingsError
from streamrec.log_lines import log_to_standard_error
from streamrec.serving.http.access import check_settings
from streamrec.serving.http.app import create_app
from streamrec.serving.http.service import Service
from streamrec.serving.http.settings import HttpSettings
from streamrec.serving.metrics import SHARED_FOLDER
from streamrec.settings import Settings

log = logging.getLogger("streamrec")
_MOST_WORKERS = 4
_LONGEST_HEAD = 2**20
REQUESTS_PER_CONNECTION = 200


def listen(settings: HttpSettings) -> socket.socket:
    """Refuses settings that would leave the server open to strangers."""
    check_settings(settings)
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        return socket.create_server((settings.host, settings.port), family=family, backlog=2048)
    except OSError as error:
        raise SettingsError(
            f"Cannot listen on {settings.host} port {settings.port} "
            f"({str(error.strerror).partition(' (')[0]}): name another with --host or --port"
        ) from None


def url_of(listener: socket.socket) -> str:
    host, port, *_ = listener.getsockname()
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def serve(settings: Settings, listener: socket.socket) -> None:
    """Returns after SIGTERM or SIGINT, once the requests in hand are answered."""
    # A wrong setting is reported here once, and not by each worker.
    create_app(Service(settings))
    workers = settings.http.workers or min(os.cpu_count() or 1, _MOST_WORKERS)
    log.info("Serving.", extra={"fields": {"url": url_of(listener), "workers": workers}})
    application = partial(_worker_application, settings)
    if workers == 1:
        run_here(application, listener)
        return
    with tempfile.TemporaryDirectory(prefix="streamrec-metrics-") as folder:
        os.environ[SHARED_FOLDER] = folder
        Multiprocess(_config(application, workers), sockets=[listener]).run()


def run_here(application: Callable[[], ASGIApp], listener: socket.socket) -> None:
    # Uvicorn raises the signal again once it has stopped, which would skip the caller's clean-up.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        uvicorn.Server(_config(application, workers=1)).run([listener])


class _Connection(HttpToolsProtocol):
    """Adds two bounds. httptools would buffer headers without end, before any key is asked for.
    And a client's whole pool may land on one worker, unless busy connections are dealt again."""

    _requests = 0
    _head_size: int | None = None

    def on_message_begin(self) -> None:
        self._head_size = 0
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        self._head_size = None
        super().on_headers_complete()
        self._requests += 1
        if self._requests >= REQUESTS_PER_CONNECTION:
            self.cycle.keep_alive = False

    def data_received(self, data: bytes | memoryview) -> None:
        super().data_received(data)
        if self._head_size is not None and not self.transport.is_closing():
            self._head_size += len(data)
            if self._head_size > _LONGEST_HEAD:
                self.send_400_response("The request's headers are too large.")


def _config(application: Callable[[], ASGIApp], workers: int) -> uvicorn.Config:
    return uvicorn.Config(
        application,
        factory=True,
        interface="asgi3",
        workers=workers,
        lifespan="on",
        http=_Connection,
        ws="none",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        # Longer than load balancers keep an idle connection, so that they close it first.
        timeout_keep_alive=75,
        timeout_graceful_shutdown=10,
        timeout_worker_healthcheck=20,
    )


def _worker_application(settings: Settings) -> ASGIApp:
    log_to_standard_error(settings.log_format)
    application = create_app(Service(settings))
    # A full collection would walk every imported module, and hold up requests for that long.
    gc.freeze()
    return application
