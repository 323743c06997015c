"""How rows and messages map to events."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

# One name, position or path; or several, as a list or with | between, of which the first
# that holds a value is used.
Field = str | int | tuple[str, ...] | None


class InputSettings(Struct, frozen=True, forbid_unknown_fields=True):
    user: Annotated[Field, Meta(description="Column or field that holds the user")] = None
    item: Annotated[Field, Meta(description="Column or field that holds the item")] = None
    time: Annotated[Field, Meta(description="Column or field that holds the time")] = None
    type: Annotated[Field, Meta(description="Column or field that holds the event type")] = None
    rating: Annotated[Field, Meta(description="Column that holds the rating, for evaluation")] = (
        None
    )
    time_format: Annotated[
        str | None,
        Meta(description="A strptime format, day-first, month-first, or a unit such as ms"),
    ] = None
    timezone: Annotated[str, Meta(description="Zone of times that name none")] = "UTC"
    events: Annotated[
        tuple[str, ...], Meta(description="Event types that count; empty: all, or the preset's")
    ] = ()
    removals: Annotated[
        tuple[str, ...],
        Meta(description="Event types that take an interaction back; empty: the preset's"),
    ] = ()
    preset: Annotated[
        Literal["segment", "rudderstack", "ga4", "debezium"] | None,
        Meta(description="A known format: segment, rudderstack, ga4 or debezium"),
    ] = None
    encoding: Annotated[
        str | None, Meta(description="Encoding of logs that are not UTF-8, UTF-16 or Windows-1252")
    ] = None
    schema_registry: Annotated[
        str | None, Meta(description="URL of the schema registry, for Avro messages")
    ] = None
