"""Whatever comes in, only events, removals and rejections come out."""

import json
import random
import time

import pytest

from streamrec.errors import InputError
from streamrec.events.ids import clean_id

KEYS = (
    "user item time id type event userId properties products product_id items item_id events name "
    "params op before after source ts_ms schema payload batch __op user_id session_id 0 a.b"
)
VALUES = [
    *(None, True, 0, 1, -1, 1.0, 2.5, 10**30, 1e308, float("nan"), float("inf"), 1_700_000_000),
    *("", "ana", "7.0", "NA", "\ud800", "\0", "²", "x" * 600, "c", "d", "u", "refund", "purchase"),
    *("Order Completed", "2024-01-01", "0001-01-01T00:00+23:00", "1/2/2024", "5 May 99999999999"),
    *("1e99", "20240101", "9999-12-31T23:59:59-23:00", "Jan 1 2024 1:00 +9999", "1700000000"),
]
SETTINGS = [
    {},
    {"preset": "segment"},
    {"preset": "ga4"},
    {"preset": "debezium"},
    {"user": "user|a.b", "item": "items.0.id|items.id|item", "time": "items.time|time"},
    {"events": ("purchase",), "removals": ("refund",), "timezone": "Asia/Tokyo"},
    {"time_format": "%Y-%m-%d"},
    {"time_format": "excel"},
]


def value(rng, depth):
    kind = rng.random()
    if depth == 0 or kind < 0.7:
        return rng.choice(VALUES)
    if kind < 0.8:
        return [value(rng, depth - 1) for _ in range(rng.randrange(3))]
    return message(rng, depth - 1)


def message(rng, depth=3):
    keys = rng.sample(KEYS.split(), rng.randrange(6)) + ["user", "item", "time"][: rng.randrange(6)]
    return {key: value(rng, depth) for key in keys}


def damaged(rng, content):
    content = bytearray(content)
    for _ in range(rng.randrange(4)):
        at = rng.randrange(len(content) + 1)
        patch = rng.choice([rng.randbytes(2), b'"', b",", b"\n", b"{", b"]", b""])
        content[at : at + rng.randrange(3)] = patch
    return bytes(content)


def assert_valid(result):
    for user, item, seconds in result.events + result.removals:
        assert user
        assert item
        assert (clean_id(user), clean_id(item)) == (user, item)
        assert 0 <= seconds <= time.time() + 86_400
    for rejection in result.rejected:
        assert len(rejection.content) <= 1_000
        assert "".join(rejection).encode()


@pytest.mark.parametrize("settings", SETTINGS, ids=str)
def test_messages(decode, settings):
    rng = random.Random(str(settings))
    for _ in range(150):
        texts = [json.dumps(message(rng)).encode() for _ in range(rng.randrange(1, 8))]
        texts = [damaged(rng, text) if rng.random() < 0.2 else text for text in texts]
        together = decode(*texts, **settings)
        assert_valid(together)
        alone = [decode(text, **settings) for text in texts]
        assert all(each.events or each.removals or each.rejected or each.ignored for each in alone)
        assert together.events == [event for each in alone for event in each.events]


@pytest.mark.parametrize("form", ["csv", "lines", "array"])
def test_logs(read, form):
    rng = random.Random(form)
    usable = 0
    for _ in range(200):
        rows = [[rng.choice(VALUES) for _ in range(3)] for _ in range(6)] + [["a", "b", 5]]
        objects = [dict(zip(("user", "item", "time"), row, strict=True)) for row in rows]
        content = {
            "csv": "\n".join(",".join(map(str, row)) for row in [objects[0], *rows]),
            "lines": "\n".join(map(json.dumps, objects)),
            "array": json.dumps(objects),
        }[form]
        try:
            result = read(damaged(rng, content.encode(errors="replace")))
        except InputError:
            continue
        assert_valid(result)
        usable += 1
    assert usable > 40
