"""Known message formats."""

from collections.abc import Callable
from typing import Any, NamedTuple

from streamrec.events.limits import Unusable
from streamrec.events.times import from_milliseconds

Object = dict[str, Any]
# Gives the user and item that a row names.
PairOf = Callable[[Object], object]
_CHANGED_AT = "__source_ts_ms"


class Preset(NamedTuple):
    """Defaults for the input settings, and how a message splits into flat events."""

    fields: dict[str, str]
    events: tuple[str, ...] = ()
    removals: tuple[str, ...] = ()
    unwrap: Callable[[Object, PairOf], list[Any]] | None = None
    # Where the time is when the row's own columns hold none.
    spare_time: str = ""
    removal_hint: str = ""


def _segment_calls(message: Object, _: PairOf) -> list[Any]:
    batch = message.get("batch")
    return batch if isinstance(batch, list) else [message]


def _ga4_events(message: Object, _: PairOf) -> list[Any]:
    """A Measurement Protocol request names the user once, for all its events."""
    events = message.get("events")
    if not isinstance(events, list):
        return [message]
    names = ("user_id", "client_id", "app_instance_id", "timestamp_micros")
    shared = {name: message.get(name) for name in names}
    return [shared | event if isinstance(event, dict) else event for event in events]


def _debezium_rows(message: Object, pair_of: PairOf) -> list[Any]:
    """Changes in the flat form that Debezium's ExtractNewRecordState gives them."""
    change = message["payload"] if message.keys() == {"schema", "payload"} else message
    if change is None:
        return []
    if not isinstance(change, dict):
        raise Unusable("the message is no Debezium change")
    if "op" not in change or not change.keys() & {"before", "after", "source"}:
        deleted = change.get("__deleted") in ("true", True)
        return [_row(change, change.get("__op", "d" if deleted else "c"), change.get(_CHANGED_AT))]
    source = change.get("source")
    time = (source.get("ts_ms") if isinstance(source, dict) else None) or change.get("ts_ms")
    before, after = change.get("before"), change.get("after")
    rows = [(change["op"], before if change["op"] == "d" else after)]
    if change["op"] == "u" and isinstance(before, dict) and isinstance(after, dict):
        was = pair_of(before)
        if was and was != pair_of(after):
            rows.append(("d", before))
    return [_row(row, op, time) for op, row in rows]


def _row(columns: object, op: object, milliseconds: object) -> Object:
    added = {"__op": op, _CHANGED_AT: from_milliseconds(milliseconds)}
    return columns | added if isinstance(columns, dict) else added


_SEGMENT = Preset(
    fields={
        "user": "userId|anonymousId",
        "item": "properties.products.product_id|properties.product_id"
        "|properties.products.productId|properties.productId"
        "|properties.products.sku|properties.sku",
        "time": "timestamp|originalTimestamp",
        # Calls other than track have no event name, and are ignored by their type.
        "type": "event|type",
    },
    events=(
        "Product Clicked",
        "Product Viewed",
        "Product Added",
        "Product Added to Wishlist",
        "Checkout Started",
        "Order Completed",
    ),
    removals=("Order Refunded",),
    unwrap=_segment_calls,
    removal_hint="a refund must list its products",
)
_GA4 = Preset(
    fields={
        "user": "user_id|user_pseudo_id|client_id|app_instance_id",
        "item": "items.item_id|params.items.item_id|ecommerce.items.item_id",
        "time": "event_timestamp|timestamp_micros",
        "type": "event_name|name|event",
    },
    events=(
        "select_item",
        "view_item",
        "add_to_cart",
        "add_to_wishlist",
        "begin_checkout",
        "purchase",
    ),
    removals=("refund",),
    unwrap=_ga4_events,
    removal_hint="a refund must list its items",
)
_DEBEZIUM = Preset(
    fields={"type": "__op"},
    events=("c", "r", "u"),
    removals=("d",),
    unwrap=_debezium_rows,
    spare_time=_CHANGED_AT,
    removal_hint="a delete must carry the old row (in PostgreSQL, REPLICA IDENTITY FULL)",
)
PRESETS = {
    None: Preset({}),
    "segment": _SEGMENT,
    "rudderstack": _SEGMENT,
    "ga4": _GA4,
    "debezium": _DEBEZIUM,
}
