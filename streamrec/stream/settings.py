"""Where the events are, and how the consumer reads them."""

from typing import Annotated, Any

from msgspec import Meta, Struct


class StreamSettings(Struct, frozen=True, forbid_unknown_fields=True):
    client: Annotated[dict[str, Any], Meta(description="Any kafka-python setting")] = {}
