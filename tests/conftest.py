"""Real Kafka and Redis for the tests, started on first use unless the environment names them."""

import os
import socket
import subprocess
import sys
import uuid
from pathlib import Path

import pytest
from redis import Redis

from tools import servers

pytest.register_assert_rewrite("tests.cases")


@pytest.fixture(scope="session")
def kafka():
    """The bootstrap address of a broker that all tests share."""
    if address := os.environ.get("STREAMREC_TEST_KAFKA"):
        yield address
    else:
        with servers.Kafka() as server:
            yield server.address


@pytest.fixture(scope="session")
def redis_url():
    """The URL of a Redis that all tests share. Never flush it."""
    if url := os.environ.get("STREAMREC_TEST_REDIS"):
        yield url
    else:
        with servers.Redis() as server:
            yield server.url


@pytest.fixture
def topic():
    """A name that no topic has yet."""
    return _fresh_name()


@pytest.fixture
def namespace(redis_url):
    """An empty namespace, whose keys are deleted afterwards."""
    name = _fresh_name()
    yield name
    with Redis.from_url(redis_url) as client:
        if keys := list(client.scan_iter(f"{name}:*", count=1000)):
            client.unlink(*keys)


@pytest.fixture
def closed_port():
    """Bound by this test and not listening, so connections are refused."""
    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{holder.getsockname()[1]}"


@pytest.fixture(scope="session")
def shared():
    """The folder of public data sets beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("needs the data sets in ../shared")
    return folder


@pytest.fixture(scope="session")
def cli():
    """Runs `streamrec` in a process of its own. Keywords go to `subprocess.run`."""

    def run(*arguments, **options):
        command = [sys.executable, "-m", "streamrec", *map(str, arguments)]
        return subprocess.run(
            command, **{"capture_output": True, "text": True, "timeout": 300, **options}
        )

    return run


@pytest.fixture(scope="session", autouse=True)
def _without_personal_settings():
    """A developer's own STREAMREC_* variables must not point a test at her servers."""
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith("STREAMREC_") and not name.startswith("STREAMREC_TEST_"):
                patch.delenv(name)
        yield


def _fresh_name():
    return f"test-{uuid.uuid4().hex[:12]}"


@pytest.fixture
def client(redis_url):
    with Redis.from_url(redis_url) as connected:
        yield connected
