"""The whole job, as a user runs it."""

import json
import random
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from itertools import count

import pytest

import streamrec
from streamrec.store.connection import connect
from streamrec.store.keys import Keys
from streamrec.stream.sender import Message, Sender
from tests.stream.support import (
    distinct_events,
    event,
    eventually,
    head,
    running,
    send,
    shop_rows,
    wait_for,
    write_log,
)


def on_redis(job):
    return ["--redis", job.redis, "--namespace", job.namespace]


def on_kafka(job):
    return ["--kafka", job.kafka, "--topic", job.topic[0]]


def answer(done):
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@contextmanager
def consumer_process(job):
    command = [sys.executable, "-m", "streamrec", "consume", *on_kafka(job), *on_redis(job)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


def test_a_log_goes_through_kafka_to_a_list(cli, job, tmp_path):
    rows = shop_rows(3000)
    log = write_log(tmp_path / "shop.csv", rows)
    assert answer(cli("produce", log, *on_kafka(job), "--json"))["events"] == 3000
    consumed = cli("consume", *on_kafka(job), *on_redis(job), "--until-settled", "--json")
    assert answer(consumed) == {"events": 3000, "rejected": 0, "ignored": 0}
    listed = answer(cli("recommend", "u1", *on_redis(job), "--json"))["items"]
    assert len({entry["item"] for entry in listed} - {i for u, i, _ in rows if u == "u1"}) == 10
    assert cli("verify", *on_redis(job)).returncode == 0


def test_kill_9_at_random_moments_loses_and_doubles_nothing(cli, job, topic):
    generator, rows, bad = random.Random(5), shop_rows(200_000), 0
    sent = 0
    with Sender(job, topic) as sender:
        for _ in range(4):
            with consumer_process(job):
                eventually(lambda: head(job).lag == 0 and head(job).rejected == bad)  # noqa: B023
                target = bad + generator.randrange(5, 25)
                while head(job).rejected < target:
                    events = [
                        event(user, item, n)
                        for n, (user, item, _) in enumerate(rows[sent : sent + 50], sent)
                    ]
                    sender.send([*events, Message(b"key", b"broken")])
                    sent, bad = sent + 50, bad + 1
                time.sleep(generator.random() / 100)
            # Spares the test the wait for the dead process's lease to run out.
            with connect(job.redis) as client:
                client.delete(Keys(job.namespace).lease)
    answer(cli("consume", *on_kafka(job), *on_redis(job), "--until-settled", "--json"))
    status = answer(cli("status", *on_redis(job), "--json"))
    users, items, _ = zip(*rows[:sent], strict=True)
    assert [status[name] for name in ("users", "items", "interactions", "rejected", "settled")] == [
        len(set(users)),
        len(set(items)),
        len(set(zip(users, items, strict=True))),
        bad,
        True,
    ]
    assert cli("verify", *on_redis(job)).returncode == 0


def test_a_standby_takes_over_from_a_killed_consumer_unaided(job, caplog):
    send(job, distinct_events(100))
    with consumer_process(job) as first:
        wait_for(job, interactions=100)
        with running(job) as standby:
            eventually(lambda: "Standing by" in caplog.text)
            first.kill()
            send(job, distinct_events(30, first=100))
            wait_for(job, interactions=130, settled=True)
    assert standby.consumer.totals.events == 30


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_stops_the_consumer_cleanly(job, number):
    send(job, distinct_events(100))
    with consumer_process(job) as process:
        wait_for(job, interactions=100)
        process.send_signal(number)
        assert process.communicate(timeout=60)[0] == "Consumed 100 events.\n"
        assert process.returncode == 0
    with connect(job.redis) as client:
        assert not client.exists(Keys(job.namespace).lease)


def test_lists_change_while_the_stream_flows(job, topic):
    def listed(user):
        return [entry.item for entry in reader.recommend(user, n=3, model="pknn")]

    def flow():
        for n in count():
            if quiet.wait(0.005):
                return
            sender.send([event(f"passer-{n % 500}", f"other-{n % 37}", n)])

    reader, quiet = streamrec.Reader(job.redis, namespace=job.namespace), threading.Event()
    pairs = [("tent", "stove"), ("novel", "lamp")]
    with Sender(job, topic) as sender, running(job):
        sender.send(event(f"{a}-{n}", item) for a, b in pairs for n in range(9) for item in (a, b))
        sender.send([event("ana", "tent"), event("bo", "novel")])
        stream = threading.Thread(target=flow)
        stream.start()
        try:
            eventually(lambda: listed("ana")[:1] == ["stove"] and listed("bo")[:1] == ["lamp"])
            sender.send([event("ana", "stove", 1), event("ana", "novel", 1)])
            eventually(lambda: listed("ana")[:1] == ["lamp"] and "stove" not in listed("ana"))
            sender.send(event(f"fan-{n}", item) for n in range(60) for item in ("novel", "sequel"))
            eventually(lambda: listed("bo")[:1] == ["sequel"])
            assert stream.is_alive()
        finally:
            quiet.set()
            stream.join()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (
            "--kafka {closed} --set stream.client.bootstrap_timeout_ms=300",
            "Cannot connect to Kafka",
        ),
        ("--redis redis://{closed}", "Cannot reach Redis"),
        ("--topic no-such-topic", "has no topic no-such-topic"),
        ("--from soon", "is no time"),
        ("--set stream.client.sasl_mechansim=PLAIN", "did you mean sasl_mechanism"),
    ],
)
def test_a_fault_at_the_start_gets_one_line(cli, job, closed_port, arguments, message):
    send(job, [])
    extra = arguments.format(closed=closed_port).split()
    done = cli("consume", *on_kafka(job), *on_redis(job), *extra)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1), done.stderr
    assert message in done.stderr
