"""What the tests of the server, the demo and the deployment share."""

import json
import os
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from typing import NamedTuple

import httpx2
from prometheus_client.parser import text_string_to_metric_families

READ_KEY, WRITE_KEY = "read-0123456789abcdef", "write-0123456789abcdef"
KEYS = {"STREAMREC_HTTP_READ_KEY": READ_KEY, "STREAMREC_HTTP_WRITE_KEY": WRITE_KEY}


def bearer(key):
    return {"authorization": f"Bearer {key}"}


def items(response):
    assert response.status_code == 200, response.text
    return [entry["item"] for entry in response.json()["items"]]


def metric(response, name, **labels):
    """The sum of the samples that have these labels, or None if there are none."""
    values = [
        sample.value
        for family in text_string_to_metric_families(response.text)
        for sample in family.samples
        if sample.name == name and labels.items() <= sample.labels.items()
    ]
    return sum(values) if values else None


def answers(url, **options):
    try:
        return httpx2.get(url, trust_env=False, **options).status_code == 200
    except httpx2.TransportError:
        return False


class Running(NamedTuple):
    process: subprocess.Popen
    errors: object

    def log(self):
        self.errors.seek(0)
        return self.errors.read()


@contextmanager
def started(*arguments, env={}):  # noqa: B006
    """A `streamrec` process, which must end cleanly on SIGTERM."""
    command = [sys.executable, "-m", "streamrec", *map(str, arguments)]
    with (
        tempfile.TemporaryFile("a+") as errors,
        subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=errors, text=True, env=os.environ | env
        ) as process,
    ):
        running = Running(process, errors)
        try:
            yield running
        finally:
            process.terminate()
            try:
                process.wait(60)
            finally:
                process.kill()
                print(running.log())
        assert process.returncode == 0


@contextmanager
def serving(*arguments, env={}):  # noqa: B006
    """`serve` or `demo --serve` on a free port: an HTTP client of it, and the process."""
    with started(*arguments, "--port", 0, "--json", env=env) as running:
        url = json.loads("".join(running.process.stdout.readline() for _ in range(3)))["url"]
        with httpx2.Client(base_url=url, timeout=120, trust_env=False) as http:
            http.get("/health").raise_for_status()
            yield http, running
