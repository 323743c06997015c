"""Prometheus metrics. docs/deploy.md lists them."""

import os
from collections.abc import Iterator
from functools import cache
from typing import Any

from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4 as MEDIA_TYPE
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector

from streamrec.errors import EmptyNamespace, StreamrecError
from streamrec.models.registry import FALLBACK
from streamrec.serving.results import Recommendations
from streamrec.serving.status import status
from streamrec.store.connection import Client

__all__ = ["MEDIA_TYPE", "SECONDS", "SHARED_FOLDER", "NamespaceMetrics", "ServerMetrics"]

# With this variable set at its import, prometheus_client keeps values where all workers see them.
SHARED_FOLDER = "PROMETHEUS_MULTIPROC_DIR"
SECONDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)
# By their key in `status`.
_GAUGES = {
    "users": ("users", "Users with an event"),
    "items": ("items", "Items with an event"),
    "events": ("stored_events", "Events that the namespace holds"),
    "lag": ("lag_messages", "Messages that were waiting in Kafka at the last commit"),
    "staleness": ("staleness_seconds", "How long the oldest neighbour row has been out of date"),
    "transition_staleness": ("transition_staleness_seconds", "The same for transition rows"),
    "decay_staleness": ("decay_staleness_seconds", "The same for users' decay scores"),
}


class NamespaceMetrics(Collector):
    """Read from Redis at each scrape, so that servers and consumers report the same."""

    def __init__(self, client: Client, namespace: str) -> None:
        self._client, self._namespace = client, namespace

    def collect(self) -> Iterator[Metric]:
        up = True
        try:
            yield from _families(status(self._client, self._namespace))
        except StreamrecError as error:
            up = isinstance(error, EmptyNamespace)
        yield GaugeMetricFamily("streamrec_redis_up", "Whether Redis answers", up)


def _families(held: dict[str, Any]) -> Iterator[Metric]:
    for key, (name, meaning) in _GAUGES.items():
        yield GaugeMetricFamily(f"streamrec_{name}", meaning, held[key])
    yield CounterMetricFamily("streamrec_rejected", "Messages set aside", held["rejected"])
    yield GaugeMetricFamily(
        "streamrec_consumer_running", "Whether a consumer owns it", held["writer"] == "consumer"
    )
    accuracy = GaugeMetricFamily("streamrec_live_ndcg", "Running NDCG@10", labels=["model"])
    for model, value in held["accuracy"].items():
        accuracy.add_metric([model], value)
    yield accuracy


class ServerMetrics:
    def __init__(self, client: Client, namespace: str) -> None:
        self._registry = own = CollectorRegistry()
        if SHARED_FOLDER in os.environ:
            MultiProcessCollector(self._registry)
            own = CollectorRegistry()
        self._registry.register(NamespaceMetrics(client, namespace))
        requests = Histogram(
            "streamrec_http_request_seconds",
            "Time taken to answer",
            ["method", "route", "status"],
            buckets=SECONDS,
            registry=own,
        )
        items = Counter(
            "streamrec_served_items",
            "Items in answers, by the model asked for and whether the fallback chose them",
            ["model", "fallback"],
            registry=own,
        )
        self._requests, self._items = cache(requests.labels), cache(items.labels)

    def count_request(self, method: str, route: str, status: int, seconds: float) -> None:
        self._requests(method, route, status).observe(seconds)

    def count_items(self, model: str, listed: Recommendations) -> None:
        filled = 0 if model == FALLBACK else [entry.source for entry in listed].count(FALLBACK)
        self._items(model, "false").inc(len(listed) - filled)
        if filled:
            self._items(model, "true").inc(filled)

    def exposition(self) -> bytes:
        return generate_latest(self._registry)
