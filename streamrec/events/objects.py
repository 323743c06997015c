"""From JSON objects to raw events, for messages and JSON logs alike."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache, partial
from itertools import chain, islice
from operator import itemgetter
from typing import Any

from streamrec.events.ids import all_text, clean_id, is_missing
from streamrec.events.limits import EVENTS_PER_MESSAGE, TOO_MANY, Unusable
from streamrec.events.mapping import Mapper, Mapping, type_key
from streamrec.events.paths import Path, Trail, first_value, leaf_paths, trails
from streamrec.events.presets import Object
from streamrec.events.validation import Locate, RawEvents

# Usual names are sought among this many fields of an object.
_FIELDS = 1_000


class ObjectReader:
    """Finds events in objects: each by its own field names, unless `settle` chose for all."""

    def __init__(self, mapper: Mapper) -> None:
        self._mapper = mapper
        self._roles = mapper.roles
        self._by_fields = lru_cache(256)(partial(mapper.for_fields, needs_time=False))
        self._fixed: Mapping | None = None
        if mapper.named.keys() >= set(mapper.roles):
            self._fixed = self._by_fields(())

    def settle(self, sample: Iterable[Any]) -> Mapping:
        """Chooses one mapping for a whole log, from the fields of its first objects."""
        fields: dict[Path, None] = {}
        for parsed in sample:
            with suppress(Unusable):
                for row in self._rows(parsed):
                    fields |= dict.fromkeys(_fields(row))
        needs_time = not self._mapper.preset.spare_time
        self._fixed = self._mapper.for_fields(list(fields), needs_time=needs_time)
        self._roles = list(self._fixed)
        return self._fixed

    def mappings(self, parsed: Any) -> Iterator[Mapping]:
        with suppress(Unusable):
            yield from map(self._mapping, self._rows(parsed))

    def extract(self, objects: Sequence[Any], locate: Locate) -> RawEvents:
        """An event's origin is its object's index. A time that is absent is None."""
        if columns := self._flat_columns(objects):
            return RawEvents(columns, range(len(objects)), locate)
        raw = RawEvents({}, (), locate)
        events: list[list[Any]] = []
        origins: list[int] = []
        for origin, parsed in enumerate(objects):
            try:
                found = self._events(parsed)
            except Unusable as problem:
                raw.unreadable[origin] = str(problem)
                continue
            events += found
            origins += [origin] * len(found)
            raw.ignored += not found
        raw.columns = {role: [e[at] for e in events] for at, role in enumerate(self._roles)}
        raw.origins = origins
        return raw

    def _flat_columns(self, objects: Sequence[Any]) -> dict[str, Sequence[Any]] | None:
        """The fast way, for objects that hold one event each in the same outer fields."""
        if self._mapper.preset.unwrap or set(map(type, objects)) != {dict}:
            return None
        with suppress(Unusable, KeyError):
            shapes = [()] if self._fixed else _shapes(objects)
            mappings = [self._mapping(dict.fromkeys(keys)) for keys in shapes]
            mapping = mappings[0]
            places = list(chain(*mapping.values()))
            if any(other != mapping for other in mappings) or sum(map(len, places)) > len(mapping):
                return None
            columns: dict[str, Sequence[Any]] = {"time": [None] * len(objects)}
            columns |= {r: list(map(itemgetter(p[0][0]), objects)) for r, p in mapping.items()}
            if all(all_text(c) or {dict, list}.isdisjoint(map(type, c)) for c in columns.values()):
                return columns
        return None

    def _rows(self, parsed: Any) -> list[Object]:
        """A message may be a list of objects, and a preset may find several rows in each."""
        if isinstance(parsed, Unusable):
            raise parsed
        rows = _objects(parsed if isinstance(parsed, list) else [parsed])
        if unwrap := self._mapper.preset.unwrap:
            rows = _objects([inner for row in rows for inner in unwrap(row, self._pair)])
        return rows

    def _events(self, parsed: Any) -> list[list[Any]]:
        found = chain.from_iterable(map(self._row_events, self._rows(parsed)))
        events = list(islice(found, EVENTS_PER_MESSAGE + 1))
        if len(events) > EVENTS_PER_MESSAGE:
            raise Unusable(TOO_MANY)
        return events

    def _row_events(self, row: Object) -> Iterator[list[Any]]:
        mapping = self._mapping_or_type(row)
        places = [() if role == "item" else mapping.get(role, ()) for role in self._roles]
        kind = first_value(mapping.get("type", ()), (), (row,))
        # An ignored message counts once, whatever it lists.
        ignored = isinstance(kind, str) and self._mapper.ignores(kind)
        path, found = _items(row, () if ignored else mapping.get("item", ()))
        for trail in found:
            event = [first_value(paths, path, trail) for paths in places]
            event[self._roles.index("item")] = trail[-1] if path else None
            yield event

    def _mapping_or_type(self, row: Object) -> Mapping:
        """An ignored event or a Debezium delete may lack fields, and is judged by its type."""
        try:
            return self._mapping(row)
        except Unusable:
            paths = self._mapper.type_paths(_fields(row))
            kind = first_value(paths, (), (row,))
            excused = self._mapper.ignores(kind) or (
                self._mapper.preset.removal_hint and type_key(kind) in self._mapper.removals
            )
            if not (isinstance(kind, str) and excused):
                raise
            return {"type": paths}

    def _mapping(self, row: Object) -> Mapping:
        return self._fixed or self._by_fields(_fields(row))

    def _pair(self, row: Object) -> list[str | None] | None:
        with suppress(Unusable):
            mapping = self._mapping(row)
            pair = [clean_id(first_value(mapping[role], (), (row,))) for role in ("user", "item")]
            return pair if all(pair) else None
        return None


def _shapes(objects: Sequence[Object]) -> Iterable[Iterable[str]]:
    """The different sets of outer keys. There is usually one, which is quicker to prove."""
    keys = set().union(*objects)
    return [objects[0]] if min(map(len, objects)) == len(keys) else set(map(tuple, objects))


def _fields(row: Object) -> tuple[Path, ...]:
    return tuple(islice(leaf_paths(row), _FIELDS))


def _items(row: Object, paths: Sequence[Path]) -> tuple[Path, list[Trail]]:
    """The first path that leads to items, and the ways to them; or else the row alone."""
    for path in paths:
        found = list(islice(trails(path, (row,)), EVENTS_PER_MESSAGE + 1))
        if not all(is_missing(trail[-1]) for trail in found):
            return path, found
    return (), [(row,)]


def _objects(rows: list[Any]) -> list[Object]:
    if len(rows) > EVENTS_PER_MESSAGE:
        raise Unusable(TOO_MANY)
    if not all(isinstance(row, dict) for row in rows):
        raise Unusable("it is not a JSON object")
    return rows
