import json
import random
import uuid

import pytest
import redis
from starlette.testclient import TestClient

from streamrec import Reader
from streamrec.errors import Unavailable
from streamrec.events.entries import CatalogueChange
from streamrec.serving.catalogue import change_catalogue
from streamrec.serving.http.app import create_app
from streamrec.serving.http.service import Service
from streamrec.serving.status import status
from streamrec.settings import Settings
from streamrec.store.connection import connect, keys_under
from streamrec.store.keys import Keys
from streamrec.store.namespace import ingest, owning_all
from streamrec.store.removal import take_back, tombstone_for
from streamrec.store.session import EvictingRedis
from tests.cases import assert_equals_reference, random_events, random_settings
from tests.reference import Reference, batch_of
from tests.serving.http.support import items
from tests.store.support import grant, use_every_right, written
from tools import servers

EVENTS = random_events(random.Random(0), 150)


@pytest.fixture(scope="module")
def cluster():
    with servers.RedisCluster() as running:
        yield running


@pytest.fixture
def name():
    return f"test-{uuid.uuid4().hex[:12]}"


def test_shards_on_three_nodes_give_the_scores_of_one(cluster):
    client, name = connect(cluster.url), "spread"
    assert len({cluster.node_of(Keys(name, n).head) for n in range(4)}) > 1
    settings = random_settings(random.Random(0), caps=True) | {"shards": 4}
    ingest(client, name, settings, [batch_of(EVENTS[:100])])
    with owning_all(client, name, {}) as writers:
        for writer in writers:
            writer.load()
            writer.write(batch_of(EVENTS[100:]))
            writer.settle()
    take_back(client, name, tombstone_for(client, name, "u1", None))
    reference = Reference([e for e in EVENTS if e[0] != "u1"], writer.engine.settings)
    assert_equals_reference(client, name, reference, Reader(cluster.nodes[1].url, name))
    assert status(client, name)["users"] == len(reference.users)
    expected = Reader(client, name).recommend("u2")
    for decoding in (False, True):
        with redis.RedisCluster.from_url(cluster.url, decode_responses=decoding) as own:
            assert list(Reader(own, name).recommend("u2")) == list(expected)


def test_the_catalogue_works_through_any_node(cluster, name):
    ingest(connect(cluster.url), name, {}, [batch_of(EVENTS)])
    for n, node in enumerate(cluster.nodes):
        change = CatalogueChange(f"i{n}", categories=("tents",))
        change_catalogue(Settings(namespace=name), connect(node.url), [change])
        listed = Reader(node.url, name).recommend(category="tents")
        assert {r.item for r in listed} == {f"i{m}" for m in range(n + 1)}


def test_every_operation_works_with_the_documented_acl_rules(cluster):
    use_every_right(*grant(cluster.nodes, cluster=True))


def test_the_server_answers_from_a_cluster(cluster, name):
    ingest(connect(cluster.url), name, {"shards": 3}, [batch_of(EVENTS)])
    application = create_app(Service(Settings(redis=cluster.url, namespace=name)))
    with TestClient(application, "http://localhost:8000") as http:
        expected = [r.item for r in Reader(cluster.url, name).recommend("u2")]
        assert items(http.get("/recommend?user=u2")) == expected


def test_a_consumer_fills_a_cluster(cluster, name, kafka, topic, cli, tmp_path):
    log = tmp_path / "log.csv"
    log.write_text("user,item,time\n" + "".join(f"{u},{i},{t // 10**6}\n" for u, i, t in EVENTS))
    stream, store = ("--kafka", kafka, "--topic", topic), ("--namespace", name, "--redis")
    assert cli("produce", log, *stream).returncode == 0
    elsewhere = next(n for n in cluster.nodes if n is not cluster.node_of(Keys(name).head))
    consumed = cli("consume", *stream, *store, elsewhere.url, "--until-settled")
    assert consumed.returncode == 0, consumed.stderr
    held = json.loads(cli("status", *store, cluster.url, "--json").stdout)
    assert held["interactions"] == len({event[:2] for event in EVENTS})


def test_only_the_shards_node_is_scanned_and_asked_about_eviction(cluster, name):
    holder = cluster.node_of(Keys(name).head)
    other = next(node for node in cluster.nodes if node is not holder)
    client = connect(other.url)
    other.ask("CONFIG", "RESETSTAT")
    try:
        other.ask("CONFIG", "SET", "maxmemory-policy", "allkeys-lru")
        for _ in range(2):
            ingest(client, name, {}, [batch_of(EVENTS)])
        keys = [key for part in keys_under(client, Keys(name).prefix) for key in part]
        assert sum(key.endswith(b":settings") for key in keys) == 1
        assert "cmdstat_scan" not in other.ask("INFO", "commandstats")
        holder.ask("CONFIG", "SET", "maxmemory-policy", "allkeys-lru")
        with pytest.raises(EvictingRedis):
            ingest(client, name, {}, [])
    finally:
        for node in (holder, other):
            node.ask("CONFIG", "SET", "maxmemory-policy", "noeviction")


def test_a_plain_client_of_the_wrong_node_is_told_what_to_use(cluster, name):
    other = next(n for n in cluster.nodes if n is not cluster.node_of(Keys(name).head))
    with redis.Redis.from_url(other.url) as plain, pytest.raises(Unavailable, match="RedisCluster"):
        Reader(plain, name).recommend("u1")


def test_clients_outlive_the_node_that_their_url_names(name):
    with servers.RedisCluster() as cluster:
        primary = cluster.node_of(Keys(name).head)
        replica = cluster.add_replica(primary)
        client, reader = connect(primary.url), Reader(primary.url, name)
        ingest(client, name, {}, [batch_of(EVENTS)])
        history = reader.history("u1")
        servers.wait_for(lambda: replica.ask("DBSIZE") == primary.ask("DBSIZE"), "No copy")
        assert Reader(f"{primary.url}?replica=true", name).history("u1") == history
        assert "cmdstat_mget" in replica.ask("INFO", "commandstats")
        primary.kill()
        servers.wait_for(lambda: written(client, reader, name), "No fail-over was followed")
