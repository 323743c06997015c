import time

import pytest

from streamrec.events.messages import MessageDecoder
from streamrec.events.settings import InputSettings

RECORD = 1_600_000_000
GOOD = {"user": "ana", "item": 7, "time": 5}


def test_plain_messages_need_no_settings(decode):
    result = decode(GOOD, None, {"user": 17850.0, "item": "007", "time": "1970-01-01T00:01:00Z"})
    assert result.events == [("ana", "7", 5), ("17850", "007", 60)]
    assert (result.ignored, result.rejected) == (1, [])


@pytest.mark.parametrize(
    "message",
    [
        {"userId": "ana", "ProductID": "tent", "timestamp": 5},
        {"session_id": "s", "user": {"id": "ana"}, "product": {"id": "tent"}, "ts": 5},
        {"user_id": "ana", "properties": {"sku": "tent", "price": float("nan")}, "time": 5},
        [{"user": "ana", "items": ["tent"], "time": 5}],
    ],
)
def test_usual_names_are_found(decode, message):
    assert decode(message).events == [("ana", "tent", 5)]


def test_without_a_time_the_record_has_one(decode):
    message = {"user": {"id": "ana", "created_at": 5}, "item": "tent"}
    assert decode(message, time_format="%d/%m/%Y").events == [("ana", "tent", RECORD)]


def test_paths_with_fallbacks_and_lists(decode):
    lines = [{"sku": "a", "at": 1}, {"sku": "b", "at": 2}, {"at": 3}, {"at": 4}]
    message = {"who": {"login": None}, "guest.id": "g", "order": {"lines": lines}}
    result = decode(
        message, user=("who.login", "guest.id"), item="order.lines[].sku", time="order.lines.at"
    )
    assert result.events == [("g", "a", 1), ("g", "b", 2)]
    assert [each[:2] for each in result.rejected] == [("the item is missing", "shop:2:0")]
    assert decode(message, user="guest.id", item="order.lines[1].sku").events == [
        ("g", "b", RECORD)
    ]


def test_other_event_types_are_ignored_not_rejected(decode):
    messages = [GOOD | {"kind": "Buy"}, {"kind": "login"}, GOOD | {"kind": "undo"}, GOOD]
    result = decode(
        *messages, user="user", item="item", type="kind", events=("buy",), removals=("undo",)
    )
    assert (result.events, result.removals) == ([("ana", "7", 5)], [("ana", "7", 5)])
    assert (result.ignored, result.rejected[0].reason) == (1, "the event type is missing")


def test_an_ignored_type_needs_no_user_or_item_under_usual_names(decode):
    result = decode({"event": "heartbeat"}, GOOD | {"event": "buy"}, events=("buy",))
    assert (len(result.events), result.ignored, result.rejected) == (1, 1, [])


def test_no_event_can_erase_a_whole_user_or_item(decode):
    messages = [GOOD | {"type": "forget"} | gap for gap in ({"item": None}, {"user": ""})]
    result = decode(*messages, removals=("forget",))
    assert (result.removals, len(result.rejected)) == ([], 2)


def nested(levels):
    return b'{"user":"a","item":"b","x":' + b"[" * (levels - 1) + b"]" * (levels - 1) + b"}"


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        (b"", "not JSON"),
        (b"\xff\xfe\xfd", "not JSON"),
        (b"5", "not a JSON object"),
        (b"\0\0\0\0\1abc", "input.schema_registry"),
        ({"who": "ana", "item": 1}, "--user from who, item"),
        (GOOD | {"user_id": "bo"}, "could each be the user"),
        (GOOD | {"user": None}, "user is missing"),
        (GOOD | {"user": True}, "neither text nor a number"),
        (GOOD | {"user": ["a", "b"]}, "object or a list"),
        (GOOD | {"item": "x" * 513}, "longer than 512"),
        (GOOD | {"time": 4e9}, "future"),
        (GOOD | {"item": list(range(10_001))}, "more than 10,000 events"),
        (GOOD | {"note": "x" * 2**23}, "larger than 8 MiB"),
        (nested(65), "64 levels"),
        (nested(100_000), "64 levels"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_message_is_set_aside_and_the_rest_go_on(decode, message, cause):
    result = decode(GOOD, message, GOOD)
    [(reason, position, content)] = result.rejected
    assert (len(result.events), position) == (2, "shop:2:1")
    assert cause in reason
    assert len(content) <= 1_000


def test_messages_at_the_limits_pass(decode):
    assert len(decode(nested(64), GOOD | {"item": list(range(10_000))}).events) == 10_001


def test_a_rejection_can_be_found_by_its_user(decode):
    [rejection] = decode({"note": "x" * 5_000, "user": "zoë", "item": 1, "time": "zoë"}).rejected
    assert "zoë" in rejection.content
    assert "zoë" not in rejection.reason


def test_parsed_objects_happen_now_unless_they_say_when(outcome):
    before = int(time.time())
    batch = MessageDecoder(InputSettings()).decode_objects([GOOD, 5, {"user": 1, "item": 2}])
    result = outcome([batch])
    assert result.events[0] == ("ana", "7", 5)
    assert result.events[1][2] >= before
    assert result.rejected == [("it is not a JSON object", "1", "5")]
