"""A consumer's metrics and probes, on a port of their own. They hold counts, and no ids."""

import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from prometheus_client import CollectorRegistry, Histogram, generate_latest
from prometheus_client.core import CounterMetricFamily, Metric, StateSetMetricFamily
from prometheus_client.registry import Collector

from streamrec.errors import SettingsError
from streamrec.serving.metrics import MEDIA_TYPE, SECONDS, NamespaceMetrics
from streamrec.store.connection import connect
from streamrec.stream.consumer import Consumer, Phase


@contextmanager
def reporting(consumer: Consumer) -> Iterator[None]:
    """Answers /metrics, /health and /ready meanwhile."""
    address = consumer.settings.metrics

    class Server(ThreadingHTTPServer):
        address_family = socket.AF_INET6 if ":" in address.host else socket.AF_INET

    try:
        server = Server((address.host, address.port), _handler(consumer, _registry(consumer)))
    except OSError as error:
        raise SettingsError(
            f"Cannot listen on {address.host} port {address.port} ({error.strerror}): "
            "set another metrics.host or metrics.port"
        ) from None
    with server:
        threading.Thread(target=server.serve_forever, name="metrics", daemon=True).start()
        try:
            yield
        finally:
            server.shutdown()


def _registry(consumer: Consumer) -> CollectorRegistry:
    settings, registry = consumer.settings, CollectorRegistry()
    registry.register(NamespaceMetrics(connect(settings.redis, timeout=2.0), settings.namespace))
    registry.register(_OwnMetrics(consumer))
    commits = Histogram(
        "streamrec_commit_seconds",
        "Time taken to apply a batch and commit it to Redis",
        buckets=SECONDS,
        registry=registry,
    )
    consumer.on_commit = commits.observe
    return registry


class _OwnMetrics(Collector):
    def __init__(self, consumer: Consumer) -> None:
        self._consumer = consumer

    def collect(self) -> Iterator[Metric]:
        consumed = CounterMetricFamily(
            "streamrec_consumed", "What this process has committed", labels=["kind"]
        )
        for kind, count in asdict(self._consumer.totals).items():
            consumed.add_metric([kind], count)
        yield consumed
        phases = {phase.value: phase is self._consumer.phase for phase in Phase}
        yield StateSetMetricFamily("streamrec_phase", "What this process is doing", phases)


def _handler(consumer: Consumer, registry: CollectorRegistry) -> type[BaseHTTPRequestHandler]:
    class Handler(BaseHTTPRequestHandler):
        timeout = 10

        def do_GET(self) -> None:
            path, phase = self.path.partition("?")[0], consumer.phase
            if path == "/metrics":
                self._answer(200, generate_latest(registry), MEDIA_TYPE)
            elif path in ("/health", "/ready"):
                fine = path == "/health" or phase in (Phase.CONSUMING, Phase.STANDING_BY)
                self._answer(200 if fine else 503, f"{phase.value}\n".encode())
            else:
                self._answer(404, b"There are /metrics, /health and /ready\n")

        def _answer(self, status: int, body: bytes, media_type: str = "text/plain") -> None:
            self.send_response(status)
            self.send_header("content-type", media_type)
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_: object) -> None:
            """Probes come every few seconds, and would drown the log."""

    return Handler
