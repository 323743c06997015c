"""Where the events are, and how the consumer reads them."""

from typing import Annotated, Any

from msgspec import Meta, Struct


class StreamSettings(Struct, frozen=True, forbid_unknown_fields=True):
    client: Annotated[dict[str, Any], Meta(description="Any kafka-python setting")] = {}
    refresh_share: Annotated[
        float,
        Meta(gt=0, lt=1, description="Most of a live consumer's time that refreshing may take"),
    ] = 0.5
    dead_letter_topic: Annotated[
        str, Meta(description="Topic that gets a copy of each rejected message")
    ] = ""
    control_topic: Annotated[
        str, Meta(description="Topic of commands; if empty, streamrec.NAMESPACE.control")
    ] = ""
    group: Annotated[
        str, Meta(description="Group that lag monitors watch; if empty, streamrec.NAMESPACE")
    ] = ""
    partitions: Annotated[
        int, Meta(ge=1, description="Partitions of a topic that `produce` creates")
    ] = 6
