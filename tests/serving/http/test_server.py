"""`streamrec serve` as a process."""

import json
import signal
import socket
import subprocess
import sys
from contextlib import suppress

import httpx2
import pytest

from streamrec.serving.http.server import REQUESTS_PER_CONNECTION
from streamrec.settings import Settings
from tests.serving.http.support import KEYS, READ_KEY, WRITE_KEY, bearer, items, metric, serving
from tests.serving.shop import Shop, camping
from tests.stream.support import eventually, running
from tools import servers


def test_workers_share_their_metrics_and_log_no_ids(shop, redis_url, namespace):
    env = KEYS | {"STREAMREC_LOG_FORMAT": "json", "STREAMREC_HTTP_ACCESS_LOG": "true"}
    command = "serve", "--redis", redis_url, "--namespace", namespace, "--workers", 2
    with serving(*command, env=env) as (http, server):
        http.headers.update(bearer(READ_KEY) | {"connection": "close"})
        sent = 0

        def lookups():
            lines = map(json.loads, server.log().splitlines())
            return [line for line in lines if line.get("route") == "/recommend"]

        def both_workers_have_answered():
            nonlocal sent
            sent += bool(items(http.get("/recommend?user=ana")))
            return len({line["pid"] for line in lookups()}) == 2

        eventually(both_workers_have_answered)
        name = "streamrec_http_request_seconds_count"
        assert metric(http.get("/metrics"), name, route="/recommend") == sent == len(lookups())
        assert "ana" not in server.log()


@pytest.mark.parametrize("fault", ["dead", "frozen"])
def test_only_one_request_waits_for_a_lost_redis(app, fault, monkeypatch):
    with servers.Redis() as redis:
        Shop(redis.url, "shop").ingest(camping()).client.save()
        http = app({"redis": redis.url, "namespace": "shop", "http.redis_timeout": 0.5})
        before = items(http.get("/recommend?user=ana"))
        redis.kill() if fault == "dead" else redis.process.send_signal(signal.SIGSTOP)
        first = http.get("/recommend?user=ana")
        assert (first.status_code, first.headers["retry-after"]) == (503, "1")
        with monkeypatch.context() as patch:
            patch.setattr(
                "streamrec.Reader.recommend_many", lambda *_, **__: pytest.fail("it waited")
            )
            assert http.get("/recommend?user=ana").json() == first.json()
        assert [http.get(path).status_code for path in ("/health", "/ready")] == [200, 503]
        assert metric(http.get("/metrics"), "streamrec_redis_up") == 0
        redis.start() if fault == "dead" else redis.process.send_signal(signal.SIGCONT)
        eventually(lambda: http.get("/ready").is_success)
        assert items(http.get("/recommend?user=ana")) == before


def test_lookups_stay_out_of_the_connection_pool(http, monkeypatch):
    before = http.get("/recommend?user=ana").json()
    monkeypatch.setattr("redis.ConnectionPool.get_connection", None)
    assert http.get("/recommend?user=ana").json() == before
    monkeypatch.undo()


def test_neither_headers_nor_connections_are_endless(shop):
    with serving("serve", *shop.options, "--workers", 1) as (http, _):
        replies = [http.get("/health") for _ in range(REQUESTS_PER_CONNECTION)]
        assert [reply.headers.get("connection") for reply in replies].count("close") == 1
        assert http.get("/health", headers={"cookie": "x" * 50_000}).is_success
        with suppress(httpx2.TransportError):
            assert http.get("/health", headers={"cookie": "x" * 3_000_000}).status_code == 400


def test_a_taken_port_gets_one_line(cli):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = cli("serve", "--port", taken.getsockname()[1])
    assert done.returncode == 1
    assert done.stderr.count("\n") == 1
    assert "--port" in done.stderr


def test_schemathesis_finds_no_server_error(shop, redis_url, namespace, kafka, topic, tmp_path):
    job = Settings(kafka=kafka, topic=[topic], redis=redis_url, namespace=namespace)
    command = "serve", "--redis", redis_url, "--namespace", namespace, "--workers", 1
    checks = "not_a_server_error,status_code_conformance,content_type_conformance"
    options = f"--seed 1 --max-examples 20 --checks {checks},response_schema_conformance"
    with (
        serving(*command, "--kafka", kafka, "--topic", topic, env=KEYS) as (http, _),
        running(job),
    ):
        run = [sys.executable, "-m", "schemathesis.cli", "run", f"{http.base_url}/openapi.json"]
        run += [*options.split(), "--phases", "examples,fuzzing"]
        run += ["--header", f"Authorization: Bearer {WRITE_KEY}"]
        done = subprocess.run(run, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        scraped = http.get("/metrics", headers=bearer(READ_KEY))
    name = "streamrec_http_request_seconds_count"
    for route in ("/recommend", "/events", "/catalogue", "/forget", "/explain"):
        assert metric(scraped, name, route=route, status="200"), f"{route} was never exercised"
