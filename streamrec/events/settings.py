"""How rows and messages map to events."""

from typing import Annotated

from msgspec import Meta, Struct


class InputSettings(Struct, frozen=True, forbid_unknown_fields=True):
    user: Annotated[str | None, Meta(description="Column or field that holds the user")] = None
    item: Annotated[str | None, Meta(description="Column or field that holds the item")] = None
    time: Annotated[str | None, Meta(description="Column or field that holds the time")] = None
