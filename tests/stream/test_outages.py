"""Servers that die, or that want a password. Each is this module's own."""

import threading

import pytest
from kafka import KafkaAdminClient
from kafka.admin import (
    ACL,
    ACLFilter,
    ACLOperation,
    ACLPermissionType,
    ResourcePattern,
    ResourceType,
)
from redis import Redis

from streamrec.errors import Unavailable
from streamrec.settings import override
from streamrec.store.connection import connect
from streamrec.store.removal import take_back, tombstone_for
from streamrec.stream.clients import open_admin
from streamrec.stream.sender import Sender
from tests.stream.support import consume, distinct_events, eventually, running, send, wait_for
from tools import servers

LOGIN = 'org.apache.kafka.common.security.plain.PlainLoginModule required user_ana="right-secret";'
AUTHORIZER = "org.apache.kafka.metadata.authorizer.StandardAuthorizer"


@pytest.fixture(scope="module")
def broker():
    """Has a second listener, which wants SASL and grants no rights by default."""
    server = servers.Kafka()
    server.secured = f"{servers.HOST}:{servers.free_port()}"
    server.properties["listeners"] += f",SECURED://{server.secured}"
    server.properties["listener.security.protocol.map"] += ",SECURED:SASL_PLAINTEXT"
    server.properties["sasl.enabled.mechanisms"] = "PLAIN"
    server.properties["listener.name.secured.plain.sasl.jaas.config"] = LOGIN
    server.properties["authorizer.class.name"] = AUTHORIZER
    server.properties["super.users"] = "User:ANONYMOUS"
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


def test_a_user_who_may_only_read_can_consume_and_forget(job, broker, topic, caplog):
    send(override(job, {"kafka": broker.address}), distinct_events(10))
    on_topic = ResourcePattern(ResourceType.TOPIC, topic)
    with KafkaAdminClient(bootstrap_servers=broker.address) as admin:
        admin.create_acls(
            [ACL("User:ana", "*", ACLOperation.READ, ACLPermissionType.ALLOW, on_topic)]
        )
        eventually(
            lambda: admin.describe_acls(
                ACLFilter(None, None, ACLOperation.ANY, ACLPermissionType.ANY, on_topic)
            )[0]
        )
    job = logging_in(job, broker, "right-secret")
    with running(job), connect(job.redis) as client:
        wait_for(job, users=10)
        take_back(client, job.namespace, tombstone_for(client, job.namespace, "u1", None))
        wait_for(job, users=9)
        eventually(lambda: "Lag monitors will not see this consumer" in caplog.text)
    assert "NOT in the control topic" in caplog.text


def test_a_wrong_password_is_named_and_not_shown(job, broker):
    threads = set(threading.enumerate())
    with pytest.raises(
        Unavailable, match=r"SaslAuthenticationFailed|socket disconnected.*password"
    ) as refusal:
        open_admin(logging_in(job, broker, "wrong-secret"))
    assert set(threading.enumerate()) <= threads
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
