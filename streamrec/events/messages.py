"""Kafka records and posted objects, as events."""

import json
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from operator import attrgetter
from typing import Any, Protocol

from streamrec.events.batch import EventBatch
from streamrec.events.limits import CONTENT_LENGTH, NESTING, TOO_DEEP, Unusable
from streamrec.events.mapping import Mapper, describe
from streamrec.events.objects import ObjectReader
from streamrec.events.parsing import parse_all, parse_json
from streamrec.events.paths import depth
from streamrec.events.settings import InputSettings
from streamrec.events.times import TimeReader, from_milliseconds
from streamrec.events.validation import Locate, validate

# The first byte of a message that a schema registry's serializer wrote.
_FRAMED = b"\0"


class Record(Protocol):
    """What is used of kafka-python's `ConsumerRecord`."""

    @property
    def topic(self) -> str: ...
    @property
    def partition(self) -> int: ...
    @property
    def offset(self) -> int: ...
    @property
    def timestamp(self) -> int | None: ...
    @property
    def value(self) -> bytes | None: ...


class MessageDecoder:
    """Turns messages into events, removals and rejections. No message makes it raise."""

    def __init__(self, settings: InputSettings) -> None:
        self._mapper = Mapper(settings)
        self._objects = ObjectReader(self._mapper)
        self._times = TimeReader(settings.time_format, settings.timezone)
        self._registry = None
        if settings.schema_registry:
            from streamrec.events.avro import Registry

            self._registry = Registry(settings.schema_registry)

    def decode(self, records: Sequence[Record]) -> EventBatch:
        """Raises `Unavailable` if the schema registry is down, since the messages may be good."""
        live = [record for record in records if record.value is not None]
        values = list(map(attrgetter("value"), live))
        objects = parse_all(values, self._parse)

        def locate(at: int) -> tuple[str, str]:
            record, value = live[at], values[at]
            # Ids must show in the content as they are, neither as Avro nor in escapes.
            encoded = value[:1] == _FRAMED or b"\\u" in value
            readable = encoded and not isinstance(objects[at], Unusable)
            text = _json(objects[at]) if readable else value[: 4 * CONTENT_LENGTH]
            return f"{record.topic}:{record.partition}:{record.offset}", text.decode(
                errors="replace"
            )

        batch = self._batch(objects, locate, lambda at: from_milliseconds(live[at].timestamp))
        batch.ignored += len(records) - len(live)
        return batch

    def decode_objects(self, objects: Sequence[Any]) -> EventBatch:
        """For JSON that is already parsed. An event without a time happened now.

        A rejection's position is the object's index.
        """
        now = datetime.now(UTC)
        checked = [Unusable(TOO_DEEP) if depth(each) > NESTING else each for each in objects]

        def locate(at: int) -> tuple[str, str]:
            return str(at), "" if isinstance(checked[at], Unusable) else _json(checked[at]).decode()

        return self._batch(checked, locate, lambda _: now)

    def describe(self, records: Sequence[Record]) -> list[str]:
        """Each mapping that these records are read by, in words."""
        live = [record for record in records if record.value is not None]
        objects = parse_all([record.value for record in live], self._parse)
        lines = (
            f"{record.topic}: {describe(mapping)}; without a time, the record's"
            for record, parsed in zip(live, objects, strict=True)
            for mapping in self._objects.mappings(parsed)
        )
        return list(dict.fromkeys(lines))

    def _parse(self, value: bytes) -> Any:
        if value[:1] != _FRAMED:
            return parse_json(value.removeprefix(b"\xef\xbb\xbf"))
        if not self._registry:
            raise Unusable("it is not JSON, and may be Avro: set input.schema_registry")
        return self._registry.decode(value)

    def _batch(
        self, objects: Sequence[Any], locate: Locate, time_of: Callable[[int], datetime | None]
    ) -> EventBatch:
        raw = self._objects.extract(objects, locate)
        if None in raw.columns["time"]:
            raw.columns["time"] = [
                time_of(origin) if time is None else time
                for origin, time in zip(raw.origins, raw.columns["time"], strict=True)
            ]
        return validate(raw, self._mapper, self._times)


def _json(parsed: Any) -> bytes:
    return json.dumps(parsed, ensure_ascii=False, default=str).encode(errors="replace")
