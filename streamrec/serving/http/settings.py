"""Where the server listens, and who may use it."""

from typing import Annotated

from msgspec import Meta, Struct


class HttpSettings(Struct, frozen=True, forbid_unknown_fields=True):
    host: Annotated[
        str, Meta(description="Address that `serve` listens on; beyond loopback it needs read_key")
    ] = "127.0.0.1"
    port: Annotated[int, Meta(ge=0, le=65535, description="Its port; 0 takes a free one")] = 8000
    workers: Annotated[
        int, Meta(ge=0, le=256, description="Server processes; 0 for one a core, at most 4")
    ] = 0
    read_key: Annotated[str, Meta(description="API key that lookups need")] = ""
    write_key: Annotated[
        str, Meta(description="API key that changes need; without one, they are refused")
    ] = ""
    redis_timeout: Annotated[
        float, Meta(gt=0, le=60, description="Seconds that a lookup waits for Redis")
    ] = 1.0
    access_log: Annotated[bool, Meta(description="Log each request's route, status and time")] = (
        False
    )
