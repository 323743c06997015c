"""Servers that die, or that want a password. Each is this module's own."""

import pytest
from redis import Redis

from streamrec.errors import Unavailable
from streamrec.settings import override
from streamrec.stream.sender import Sender
from tests.stream.support import consume, distinct_events, eventually, running, send, wait_for
from tools import servers

LOGIN = 'org.apache.kafka.common.security.plain.PlainLoginModule required user_ana="right-secret";'


@pytest.fixture(scope="module")
def broker():
    """Has a second listener, which wants SASL."""
    server = servers.Kafka()
    server.secured = f"{servers.HOST}:{servers.free_port()}"
    server.properties["listeners"] += f",SECURED://{server.secured}"
    server.properties["listener.security.protocol.map"] += ",SECURED:SASL_PLAINTEXT"
    server.properties["sasl.enabled.mechanisms"] = "PLAIN"
    server.properties["listener.name.secured.plain.sasl.jaas.config"] = LOGIN
    with server:
        yield server


def logging_in(job, broker, password):
    client = {
        "security_protocol": "SASL_PLAINTEXT",
        "sasl_mechanism": "PLAIN",
        "sasl_plain_username": "ana",
        "sasl_plain_password": password,
        "bootstrap_timeout_ms": "2000",
    }
    return override(job, {"kafka": broker.secured, "stream": {"client": client}})


def test_sasl_settings_reach_every_client(job, broker):
    job = logging_in(job, broker, "right-secret")
    send(job, distinct_events(10))
    assert consume(job).events == 10


def test_a_wrong_password_is_named_and_not_shown(job, broker):
    with pytest.raises(Unavailable, match="SaslAuthenticationFailed") as refusal:
        consume(logging_in(job, broker, "wrong-secret"))
    assert "wrong-secret" not in str(refusal.value)


def test_the_consumer_outlives_a_broker_crash_and_a_sender_reports_it(job, broker, topic, caplog):
    job = override(job, {"kafka": broker.address})
    with Sender(job, topic) as sender:
        sender.send(distinct_events(100))
        with running(job) as run:
            wait_for(job, interactions=100)
            broker.kill()
            with pytest.raises(Unavailable, match="Cannot write to the topic"):
                sender.send(distinct_events(1), patience=0.2)
            sender.close()
            eventually(lambda: "Waiting for Kafka" in caplog.text)
            broker.start()
            send(job, distinct_events(50, first=100))
            wait_for(job, interactions=150, lag=0, settled=True)
            eventually(lambda: "Kafka is back" in caplog.text)
    assert run.consumer.totals.events == 150


def test_the_consumer_catches_up_when_redis_restarts_from_an_older_state(job, caplog):
    with servers.Redis() as server, Redis.from_url(server.url) as client:
        job = override(job, {"redis": server.url})
        send(job, distinct_events(100))
        with running(job):
            wait_for(job, interactions=100)
            client.save()
            send(job, distinct_events(50, first=100))
            wait_for(job, interactions=150)
            server.kill()
            eventually(lambda: "Cannot reach Redis" in caplog.text)
            server.start()
            wait_for(job, interactions=150, lag=0, settled=True)


def test_the_consumer_waits_for_a_full_redis_and_can_be_stopped_meanwhile(job, caplog):
    with servers.Redis() as server, Redis.from_url(server.url) as client:
        job = override(job, {"redis": server.url})
        send(job, distinct_events(10))
        with running(job):
            wait_for(job, interactions=10, settled=True)
            client.config_set("maxmemory", 1)
            send(job, distinct_events(10, first=10))
            eventually(lambda: "Redis is full" in caplog.text)
        client.config_set("maxmemory", 0)
        assert consume(job).events == 10
