"""Where a consumer reports on itself."""

from typing import Annotated

from msgspec import Meta, Struct


class MetricsSettings(Struct, frozen=True, forbid_unknown_fields=True):
    port: Annotated[
        int, Meta(ge=0, le=65535, description="Port of a consumer's metrics and probes; 0 for none")
    ] = 0
    host: Annotated[str, Meta(description="Address that this port is opened on")] = "127.0.0.1"
