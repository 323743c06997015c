"""Runs what the files in deploy/ would run in containers, moved to free ports of loopback."""

import os
import re
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import httpx2
import pytest
import yaml

from tests.serving.http.support import KEYS, READ_KEY, WRITE_KEY, answers, bearer, started
from tests.stream.support import eventually
from tools import servers

DEPLOY = Path(__file__).parents[2] / "deploy"
DOCKERFILE = (DEPLOY / "Dockerfile").read_text()
IMAGE_ENV = dict(re.findall(r"(STREAMREC_\w+)=(\S+)", DOCKERFILE))


@pytest.fixture
def ports():
    return {port: servers.free_port() for port in (6379, 8000, 9092, 9093, 9100, 19092)}


def relocated(name, ports):
    text = re.sub(r"\$\{(\w+):\?[^}]*\}", lambda key: KEYS[key[1]], (DEPLOY / name).read_text())
    text = re.sub(r"0\.0\.0\.0|localhost|\b(kafka|redis)(?=:\d{4})", servers.HOST, text)
    text = re.sub(r"\b\d{4,5}\b", lambda port: str(ports.get(int(port[0]), port[0])), text)
    return list(yaml.safe_load_all(text))


def wait_until_healthy(service):
    kind, *command = service["healthcheck"]["test"]
    command = ["sh", "-c", *command] if kind == "CMD-SHELL" else command
    env = {"PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])}
    eventually(lambda: not subprocess.run(command, env=env, capture_output=True).returncode)


def broker_of(service):
    """The image makes a property of each KAFKA_* variable."""
    broker = servers.Kafka()
    broker.properties = {
        name.removeprefix("KAFKA_").lower().replace("_", "."): value
        for name, value in service["environment"].items()
    } | {"log.dirs": "data"}
    return broker


def post_an_event_and_see_it(server):
    with httpx2.Client(base_url=f"http://{servers.HOST}:{server}", trust_env=False) as http:
        event = {"user": "ana", "item": "tent"}
        http.post("/events", json=event, headers=bearer(WRITE_KEY), timeout=60).raise_for_status()
        http.headers.update(bearer(READ_KEY))
        eventually(lambda: http.get("/history?user=ana").json() == {"items": ["tent"]})
        http.get("/recommend?user=nobody").raise_for_status()
        return http.get("/metrics").text


def test_the_image_runs_streamrec_as_a_numeric_user_who_is_not_root():
    assert 'ENTRYPOINT ["streamrec"]' in DOCKERFILE
    assert re.search(r"^USER [1-9]\d*:", DOCKERFILE, re.MULTILINE)
    for sources in re.findall(r"^COPY (?!--)(.*) \S+$", DOCKERFILE, re.MULTILINE):
        for source in sources.split():
            assert (DEPLOY.parent / source).exists()
            assert f"!{source}\n" in (DEPLOY / "Dockerfile.dockerignore").read_text()


def test_compose_carries_an_event_and_exports_what_the_alerts_read(ports):
    (compose,) = relocated("compose.yaml", ports)
    services = compose["services"]
    with ExitStack() as stack:
        stack.enter_context(servers.Redis(*services["redis"]["command"][1:], port=ports[6379]))
        stack.enter_context(broker_of(services["kafka"]))
        for name in ("redis", "kafka", "server", "consumer"):
            service = services[name]
            if service["image"].startswith("streamrec"):
                env = IMAGE_ENV | service["environment"]
                stack.enter_context(started(*service["command"], env=env))
            wait_until_healthy(service)
        exported = post_an_event_and_see_it(ports[8000])
        exported += httpx2.get(f"http://{servers.HOST}:{ports[9100]}/metrics", trust_env=False).text
    for name in re.findall(r"streamrec_\w+", (DEPLOY / "alerts.yaml").read_text()):
        assert name in exported


def test_kubernetes_containers_pass_their_probes(ports, kafka, topic, redis_url, namespace):
    config, consumer, server, *_ = relocated("kubernetes.yaml", ports)
    chosen = {"STREAMREC_KAFKA": kafka, "STREAMREC_TOPIC": topic, "STREAMREC_NAMESPACE": namespace}
    assert config["data"].keys() == chosen.keys()
    sources = {
        "streamrec": chosen,
        "streamrec-connections": {"STREAMREC_REDIS": redis_url},
        "streamrec-keys": KEYS,
    }
    containers = [each["spec"]["template"]["spec"]["containers"][0] for each in (server, consumer)]
    with ExitStack() as stack:
        for container in containers:
            env = IMAGE_ENV | {each["name"]: each["value"] for each in container.get("env", [])}
            for (reference,) in (source.values() for source in container["envFrom"]):
                env |= sources[reference["name"]]
            stack.enter_context(started(*container["args"], env=env))
            wait_for_probe(container, "startupProbe")
        for container in containers:
            wait_for_probe(container, "livenessProbe")
            wait_for_probe(container, "readinessProbe")
        post_an_event_and_see_it(ports[8000])


def wait_for_probe(container, kind):
    probe = container[kind]["httpGet"]
    (port,) = (
        each["containerPort"] for each in container["ports"] if each["name"] == probe["port"]
    )
    eventually(lambda: answers(f"http://{servers.HOST}:{port}{probe['path']}"))
