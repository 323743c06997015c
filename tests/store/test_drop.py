import pytest
from redis import Redis

from streamrec.errors import Fenced, NamespaceBusy
from streamrec.store.drop import drop
from streamrec.store.keys import Keys
from streamrec.store.namespace import ingest
from streamrec.store.writer import Writer
from tests.reference import batch_of
from tests.store.support import EVENTS, dump, fill
from tools import servers


@pytest.fixture
def own():
    with servers.Redis() as server, Redis.from_url(server.url) as client:
        yield client


def test_no_other_key_is_touched(own):
    for name in ("shop.0", "shop2", "sho", "Shop"):
        ingest(own, name, {}, [batch_of(EVENTS[:5])])
    own.mset(dict.fromkeys(["shop", "shop:cart", "shop:{shop.x}:head", "shop:{shop.0}"], "mine"))
    others = set(own.keys())
    fill(own, "shop", shards=3)
    own.set(Keys("shop").head, "damaged")
    count = own.dbsize() - len(others)
    assert drop(own, "shop") == count
    assert set(own.keys()) == others


def test_a_full_redis_can_be_relieved(own):
    fill(own, "shop")
    own.config_set("maxmemory", 1)
    drop(own, "shop")
    assert own.dbsize() == 0


def test_a_live_writer_of_any_shard_stops_it_and_a_paused_one_is_fenced(client, namespace):
    fill(client, namespace, shards=2)
    with Writer(client, namespace, role="consumer", shard=1) as writer:
        writer.load()
        held = dump(client, namespace)
        with pytest.raises(NamespaceBusy, match="consumer"):
            drop(client, namespace)
        assert dump(client, namespace) == held
    drop(client, namespace)
    with pytest.raises(Fenced):
        writer.write(batch_of(EVENTS))
    assert dump(client, namespace) == {}


def test_the_command_asks(client, redis_url, namespace, cli):
    fill(client, namespace)
    command = "drop", "--redis", redis_url, "--namespace", namespace
    assert cli(*command, input="").returncode == 1
    assert dump(client, namespace)
    assert "Deleted" in cli(*command, "--yes").stdout
    assert dump(client, namespace) == {}
