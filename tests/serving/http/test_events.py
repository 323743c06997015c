import json

import pytest

from streamrec.serving.http.events import LARGEST_EVENT
from streamrec.settings import Settings
from tests.serving.http.support import WRITE_KEY, items
from tests.stream.support import eventually, records_of, running
from tools.servers import free_port


@pytest.fixture
def job(kafka, topic, redis_url, namespace):
    return Settings(kafka=kafka, topic=[topic], redis=redis_url, namespace=namespace)


@pytest.fixture
def poster(app, kafka, topic):
    connected = {"kafka": kafka, "topic": topic, "http.write_key": WRITE_KEY}
    return lambda settings={}: app(connected | settings, WRITE_KEY)


def test_a_posted_event_changes_her_list_and_forget_takes_it_back(poster, shop, job):
    http = poster()
    with running(job):
        best = items(http.get("/recommend?user=zoe"))[0]
        posted = http.post("/events", json={"user": "zoe", "item": best})
        assert posted.json() == {"events": 1, "removals": 0, "ignored": 0}
        eventually(lambda: best not in items(http.get("/recommend?user=zoe")))
        assert http.get("/recommend?user=zoe").json()["items"][0]["source"] != "popular"
        assert http.post("/forget", json={"user": "zoe"}).json() == {"erased": True}
        assert best in items(http.get("/recommend?user=zoe"))


def test_events_reach_kafka_as_posted_so_that_the_consumers_mapping_reads_them(poster, job):
    mapping = {"user": "who.id", "item": "sku", "type": "did", "events": "buy", "removals": "undo"}
    events = [
        {"who": {"id": 7}, "sku": "tent", "did": "buy", "price": 9.5},
        {"who": {"id": 7}, "sku": "map", "did": "view"},
        {"who": {"id": "ben"}, "sku": "map", "did": "undo"},
    ]
    posted = poster({"input": mapping}).post("/events", json=events)
    assert posted.json() == {"events": 1, "removals": 1, "ignored": 1}
    found = {record.key: json.loads(record.value) for record in records_of(job, job.topic)}
    assert found == {b"7": events[0], None: events[1], b"ben": events[2]}


@pytest.mark.parametrize(
    ("bad", "status", "words"),
    [
        ({"user": "", "item": "map"}, 400, "event 1: the user is missing"),
        ({"user": "ana", "item": "map", "time": "2999-01-01"}, 400, "future"),
        ({"user": "ana", "item": "map", "note": "x" * LARGEST_EVENT}, 413, "bytes"),
    ],
    ids=["user", "time", "size"],
)
def test_one_bad_event_sends_none(poster, job, bad, status, words):
    response = poster().post("/events", json=[{"user": "ana", "item": "tent"}, bad])
    assert response.status_code == status
    assert words in response.json()["error"]
    assert records_of(job, job.topic) == []


def test_without_kafka_events_are_refused_and_reads_go_on(poster, shop):
    nowhere = {"kafka": f"127.0.0.1:{free_port()}", "stream.client.bootstrap_timeout_ms": 200}
    http = poster(nowhere)
    response = http.post("/events", json={"user": "ana", "item": "tent"})
    assert (response.status_code, "Kafka" in response.json()["error"]) == (503, True)
    assert items(http.get("/recommend?user=ana"))
