"""With Kafka, a change to the catalogue outlives whatever happens to Redis."""

import pytest

from streamrec import CatalogueEntry
from streamrec.errors import StreamrecError
from streamrec.events.entries import CatalogueChange
from streamrec.serving.catalogue import change_catalogue
from streamrec.settings import Settings, override
from streamrec.stream.sender import Message, Sender
from streamrec.stream.topics import control_topic_name, ensure_topic
from tests.serving.shop import rewind, snapshot
from tests.stream.support import consume, event, eventually, records_of, running, send, wait_for


@pytest.fixture
def job(empty_shop, kafka, topic):
    shop = empty_shop
    where = {"kafka": kafka, "topic": topic, "redis": shop.url, "namespace": shop.namespace}
    settings = override(Settings(), where)
    send(settings, [event("ana", "tent"), event("ana", "stove"), event("bo", "mat")])
    return settings


def test_a_new_consumer_restores_the_catalogue_that_redis_lost(empty_shop, job, cli):
    shop = empty_shop
    change_catalogue(job, shop.client, [CatalogueChange("tent", "Tent", ["kit"], False)])
    assert cli("catalogue", "hide", "tent", "--kafka", job.kafka, *shop.options).returncode == 0
    # Compaction keeps the last value of each key, so hiding must not share the title's key.
    assert len({record.key for record in records_of(job, control_topic_name(job))}) == 2
    rewind(shop, {})
    consume(job)
    assert shop.reader.catalogue(["tent"]) == {"tent": CatalogueEntry("Tent", ("kit",), True)}
    assert sorted(shop.listed()) == ["mat", "stove"]


def test_a_running_consumer_notices_a_rewind_that_loses_only_the_catalogue(empty_shop, job):
    shop = empty_shop
    change_catalogue(job, shop.client, [CatalogueChange("mat", hidden=True)])
    with running(job):
        wait_for(job, users=2, settled=True, lag=0)
        saved = snapshot(shop, "*catalogue*")
        change_catalogue(job, shop.client, [CatalogueChange("tent", hidden=True)])
        for _ in range(2):
            rewind(shop, saved, "*catalogue*")
            eventually(lambda: shop.listed() == ["stove"])


def test_the_topic_does_not_undo_a_later_change_made_without_kafka(empty_shop, job):
    change_catalogue(job, empty_shop.client, [CatalogueChange("tent", hidden=True)])
    empty_shop.hide("tent", hidden=False)
    with Sender(job, control_topic_name(job)) as sender:
        sender.send(Message(b"catalogue:x", junk) for junk in (None, b"{", b'[1,["",null]]'))
    consume(job)
    assert "tent" in empty_shop.listed()


def test_a_change_that_kafka_refuses_is_not_made(empty_shop, job):
    ensure_topic(job, control_topic_name(job), 1, {"max.message.bytes": "10"})
    with pytest.raises(StreamrecError):
        change_catalogue(job, empty_shop.client, [CatalogueChange("tent", hidden=True)])
    assert empty_shop.reader.catalogue(["tent"]) == {}
