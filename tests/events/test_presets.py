import pytest

ISO, SECONDS = "2023-11-14T22:13:20.000Z", 1_700_000_000
MILLIS, MICROS = SECONDS * 10**3, SECONDS * 10**6


def track(event, properties, **fields):
    call = {"type": "track", "anonymousId": "anon", "timestamp": ISO}
    return call | {"event": event, "properties": properties} | fields


@pytest.mark.parametrize("preset", ["segment", "rudderstack"])
def test_segment(decode, preset):
    products = [{"product_id": "a", "sku": "A"}, {"product_id": "b"}]
    result = decode(
        track("Product Viewed", {"product_id": "a"}, userId=None),
        {"batch": [track("Order Completed", {"products": products}, userId="ana")]},
        track("Product List Viewed", {"products": products}),
        {"type": "identify", "userId": "ana", "traits": {}},
        track("Order Refunded", {"products": products[1:]}, userId="ana"),
        track("Order Refunded", {"order_id": "1"}, userId="ana"),
        preset=preset,
    )
    assert result.events == [("anon", "a", SECONDS), ("ana", "a", SECONDS), ("ana", "b", SECONDS)]
    assert (result.removals, result.ignored) == ([("ana", "b", SECONDS)], 2)
    assert "must list its products" in result.rejected[0].reason


def test_settings_win_over_a_preset(decode):
    result = decode(
        track("Song Played", {"song": "a"}),
        track("Order Refunded", {"song": "a"}),
        preset="segment",
        item="properties.song",
        events=("Song Played",),
        removals=("Song Unliked",),
    )
    assert (result.events, result.removals, result.ignored) == ([("anon", "a", SECONDS)], [], 1)


def test_ga4_export_rows(decode):
    row = {"event_timestamp": str(MICROS), "user_pseudo_id": "12.34", "items": [{"item_id": "a"}]}
    result = decode(
        row | {"event_name": "view_item"},
        row | {"event_name": "refund", "user_id": "ana"},
        row | {"event_name": "page_view", "items": []},
        row | {"event_name": "purchase", "items": [{"item_id": "(not set)"}]},
        preset="ga4",
    )
    assert (result.events, result.removals) == ([("12.34", "a", SECONDS)], [("ana", "a", SECONDS)])
    assert (result.ignored, len(result.rejected)) == (1, 1)


def test_ga4_measurement_protocol(decode):
    events = [
        {"name": "purchase", "params": {"items": [{"item_id": "a"}]}},
        {"name": "login"},
        {
            "name": "view_item",
            "timestamp_micros": MICROS + 10**6,
            "params": {"items": [{"item_id": 2}]},
        },
    ]
    result = decode({"client_id": "c", "timestamp_micros": MICROS, "events": events}, preset="ga4")
    assert (result.events, result.ignored) == ([("c", "a", SECONDS), ("c", "2", SECONDS + 1)], 1)


def change(op, before=None, after=None):
    return {"op": op, "before": before, "after": after, "source": {"ts_ms": MILLIS}, "ts_ms": 1}


ROW = {"id": 1, "customer_id": 5, "product_id": "a"}


@pytest.mark.parametrize("wrap", [dict, lambda payload: {"schema": {}, "payload": payload}])
def test_debezium(decode, wrap):
    dated = ROW | {"created_at": MICROS - 10**6}
    changes = [change("c", after=ROW), change("r", after=dated), change("d", ROW), change("t")]
    result = decode(*map(wrap, changes), None, preset="debezium")
    assert result.events == [("5", "a", SECONDS), ("5", "a", SECONDS - 1)]
    assert (result.removals, result.ignored, result.rejected) == ([("5", "a", SECONDS)], 2, [])


def test_a_debezium_update_takes_back_only_a_pair_that_changed(decode):
    updates = [
        change("u", ROW, ROW | {"quantity": 2}),
        change("u", None, ROW),
        change("u", ROW, ROW | {"product_id": "b"}),
    ]
    result = decode(*updates, preset="debezium")
    assert [item for _, item, _ in result.events] == ["a", "a", "b"]
    assert result.removals == [("5", "a", SECONDS)]


def test_debezium_says_what_a_row_lacks(decode):
    result = decode(change("d", {"id": 1}), change("c", after={"buyer": 1}), preset="debezium")
    assert "REPLICA IDENTITY FULL" in result.rejected[0].reason
    assert "--user from buyer" in result.rejected[1].reason


def test_flattened_debezium_rows(decode):
    deleted = ROW | {"__deleted": "true", "__source_ts_ms": MILLIS}
    result = decode(ROW | {"__deleted": "false"}, deleted, preset="debezium", time_format="days")
    assert (result.events, result.removals) == ([("5", "a", 1.6e9)], [("5", "a", SECONDS)])
