"""A consumer's metrics and probes, on a port of their own. They hold counts, and no ids."""

import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from prometheus_client import CollectorRegistry, Histogram, generate_latest
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    Metric,
    StateSetMetricFamily,
)
from prometheus_client.registry import Collector

from streamrec.errors import SettingsError
from streamrec.serving.metrics import MEDIA_TYPE, SECONDS, NamespaceMetrics
from streamrec.store.connection import connect
from streamrec.stream.consumer import Phase, Totals
from streamrec.stream.worker import Worker


@contextmanager
def reporting(worker: Worker) -> Iterator[None]:
    """Answers /metrics, /health and /ready meanwhile."""
    address = worker.settings.metrics

    class Server(ThreadingHTTPServer):
        address_family = socket.AF_INET6 if ":" in address.host else socket.AF_INET

    try:
        server = Server((address.host, address.port), _handler(worker, _registry(worker)))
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


def _registry(worker: Worker) -> CollectorRegistry:
    settings, registry = worker.settings, CollectorRegistry()
    registry.register(NamespaceMetrics(connect(settings.redis, timeout=2.0), settings.namespace))
    registry.register(_OwnMetrics(worker))
    commits = Histogram(
        "streamrec_commit_seconds",
        "Time taken to apply a batch and commit it to Redis",
        buckets=SECONDS,
        registry=registry,
    )
    worker.on_commit = commits.observe
    return registry


class _OwnMetrics(Collector):
    def __init__(self, worker: Worker) -> None:
        self._worker = worker

    def collect(self) -> Iterator[Metric]:
        consumed = CounterMetricFamily(
            "streamrec_consumed", "What this process has committed to shard 0", labels=["kind"]
        )
        # Every shard reads every message, and a sum over the workers must count it once.
        for kind, count in asdict(self._worker.totals_by_shard.get(0, Totals())).items():
            consumed.add_metric([kind], count)
        yield consumed
        yield GaugeMetricFamily(
            "streamrec_shards_held",
            "Shards that this process is consuming",
            sum(each.phase is Phase.CONSUMING for each in list(self._worker.held.values())),
        )
        phases = {phase.value: phase is self._worker.phase for phase in Phase}
        yield StateSetMetricFamily("streamrec_phase", "What this process is doing", phases)


def _handler(worker: Worker, registry: CollectorRegistry) -> type[BaseHTTPRequestHandler]:
    class Handler(BaseHTTPRequestHandler):
        timeout = 10

        def do_GET(self) -> None:
            path, phase = self.path.partition("?")[0], worker.phase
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
