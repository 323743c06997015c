import json
from contextlib import closing

from kafka import KafkaProducer
from kafka.admin import KafkaAdminClient, NewTopic

LOG = "User ID;SKU;Date\nana;\x1b[2Jtent;2024-01-02\nNA;stove;2024-01-03\nbo;stove;2024-01-04\n"


def test_a_log_shows_its_mapping_events_and_rejections(cli):
    result = cli("check", "-", "-n", 1, input=LOG)
    assert result.returncode == 0
    assert "user = User ID, item = SKU, time = Date" in result.stderr
    assert "ana   \\x1b[2Jtent  2024-01-02T00:00:00Z" in result.stdout
    assert "bo " not in result.stdout
    assert "Rejected 1: the user is missing\n  stdin:3" in result.stdout
    assert "2 events, 0 removals, 0 ignored, 1 rejected" in result.stdout


def test_event_types_can_be_set_as_text(cli):
    log = "user,item,time,event\na,x,1,buy\na,x,2,return\na,x,3,view\n"
    settings = ("--set", "input.events=buy,like", "--set", "input.removals=return")
    counts = json.loads(cli("check", "-", "--json", *settings, input=log).stdout)["counts"]
    assert counts == {"events": 1, "removals": 1, "ignored": 1, "rejected": 0}


def test_a_wrong_column_gets_one_line(cli):
    result = cli("check", "-", "--item", "product", input=LOG)
    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert "User ID, SKU, Date" in result.stderr


def test_a_topic(cli, kafka, topic):
    with closing(KafkaAdminClient(bootstrap_servers=kafka)) as admin:
        admin.create_topics([NewTopic(topic, 1, 1)])
    with closing(KafkaProducer(bootstrap_servers=kafka)) as producer:
        for value in (b'{"userId": "ana", "sku": 7}', b"oops"):
            producer.send(topic, value, timestamp_ms=1_700_000_000_000).get(30)
    options = ("check", "--kafka", kafka, "--topic", topic)
    report = json.loads(cli(*options, "--json").stdout)
    assert "user = userId, item = sku" in report["mapping"][0]
    assert report["events"] == [{"user": "ana", "item": "7", "time": "2023-11-14T22:13:20Z"}]
    assert report["rejected"][0]["position"] == f"{topic}:0:1"
    assert cli(*options, "--user", "typo").returncode == 1
