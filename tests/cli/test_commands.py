"""The commands that need only Redis, each in a process of its own."""

import json
from datetime import UTC, datetime

import pytest

from streamrec import Reader
from streamrec.store.writer import Writer
from tests.store.support import EVENTS, fill, generation_of

LOG = """user,item,time
ana,tent,1700000000
ana,stove,1700000060
ben,tent,1700000120
ben,stove,1700000180
ben,lamp,1700000240
cy,tent,1700000300
cy,lamp,soon
"""


@pytest.fixture
def log(tmp_path):
    path = tmp_path / "log.csv"
    path.write_text(LOG)
    return path


@pytest.fixture
def run(cli, redis_url, namespace):
    return lambda name, *rest: cli(name, "--redis", redis_url, "--namespace", namespace, *rest)


def printed(done):
    assert done.returncode == 0, done.stderr
    return done.stdout


def assert_one_line(done, message):
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1), done.stderr
    assert message in done.stderr


def test_a_log_is_ingested_and_looked_up(run, log):
    assert "6 interactions of 3 users with 3 items" in printed(run("ingest", log))
    listed = json.loads(printed(run("recommend", "cy", "--json")))
    assert [(r["item"], r["source"]) for r in listed["items"]] == [
        ("stove", "blend"),
        ("lamp", "blend"),
    ]
    assert datetime.fromisoformat(listed["as_of"]) == datetime.fromtimestamp(1700000300, UTC)
    similar = printed(run("similar", "stove", "-n", 1)).splitlines()
    assert [line.split()[0] for line in similar] == ["item", "lamp"]
    why = printed(run("explain", "cy", "stove"))
    assert "2 people had both" in why
    assert why.splitlines()[-1].split()[0] == f"{listed['items'][0]['score']:.6g}"
    held = json.loads(printed(run("status", "--json")))
    expected = {"users": 3, "items": 3, "interactions": 6, "rejected": 1, "settled": True}
    assert held.items() >= expected.items()
    (rejected,) = printed(run("rejected")).splitlines()
    assert "log.csv:8" in rejected
    assert "soon" in rejected


def test_forget_and_remove_erase_what_they_name(run, client, namespace):
    fill(client, namespace)
    assert printed(run("forget", "u1")) == "Erased.\n"
    assert json.loads(printed(run("remove", "i0", "--user", "u0", "--json"))) == {"erased": True}
    reader = Reader(client, namespace)
    assert reader.history("u1") == []
    assert set(reader.history("u0")) == {item for user, item, _ in EVENTS if user == "u0"} - {"i0"}
    assert reader.cooccurrence("i0", "i0") > 0


def test_verify_exits_with_1_on_a_difference(run, client, namespace):
    fill(client, namespace)
    assert printed(run("verify")) == "Facts and derived state are exact.\n"
    client.delete(generation_of(client, namespace).history + b"u0")
    done = run("verify", "--json")
    assert (done.returncode, json.loads(done.stdout)["differences"]) == (1, {"histories": 1})


def test_an_unreachable_redis_gets_one_line(cli, closed_port):
    done = cli("recommend", "ana", "--redis", f"redis://{closed_port}")
    assert_one_line(done, "Cannot reach Redis")


@pytest.mark.parametrize("arguments", ["recommend ana", "forget ana"])
def test_an_empty_namespace_gets_one_line(run, arguments):
    assert_one_line(run(*arguments.split()), "is empty: fill it with `streamrec ingest`")


def test_a_misspelt_setting_gets_one_line(run, log):
    assert_one_line(run("ingest", log, "--set", "pknn.kk=5"), "did you mean pknn.k")


def test_ingest_beside_a_live_consumer_points_to_produce(run, log, client, namespace):
    with Writer(client, namespace, role="consumer"):
        assert_one_line(run("ingest", log), "`streamrec produce`")
