"""The one validator: raw values from any input become events, removals and rejections."""

import json
import math
import re
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamrec.events.batch import DAY, EventBatch, Rejection, Removal
from streamrec.events.ids import all_text, already_clean, checked_id, is_missing
from streamrec.events.limits import CONTENT_LENGTH, Unusable
from streamrec.events.mapping import Mapper, type_key
from streamrec.events.times import TimeReader

# The position and the text of a row or message.
Locate = Callable[[int], tuple[str, str]]
_WORD = re.compile(r"[\w@.+-]+")


@dataclass
class RawEvents:
    """Values as they were found, by role. Rows and messages are numbered as `locate` takes them."""

    columns: dict[str, Sequence[Any]]
    # The row or message that each event came from.
    origins: Sequence[int]
    locate: Locate
    # Rows or messages that gave no values at all, with the reason.
    unreadable: dict[int, str] = field(default_factory=dict)
    ignored: int = 0


def validate(raw: RawEvents, mapper: Mapper, reader: TimeReader) -> EventBatch:
    columns = raw.columns
    users, problems = _ids(columns["user"], "user")
    items, bad_items = _ids(columns["item"], "item")
    times, bad_times = _times(columns["time"], reader)
    problems = bad_times | bad_items | problems
    ratings = None
    if "rating" in columns:
        numbers, bad_ratings = _cleaned(columns["rating"], _rating, "rating")
        ratings, problems = np.array(numbers, np.float64), bad_ratings | problems
    ignored, removing = _sort_types(columns.get("type", ()), mapper, problems)
    removals = [
        Removal(users[at], items[at], int(times[at])) for at in removing if at not in problems
    ]
    rejected = _rejections(raw, problems, users) if problems or raw.unreadable else []
    if dropped := [*problems, *ignored, *removing]:
        keep = np.ones(len(times), bool)
        keep[dropped] = False
        users, items = (list(compress(ids, keep.tolist())) for ids in (users, items))
        times, ratings = times[keep], None if ratings is None else ratings[keep]
    return EventBatch(users, items, times, removals, rejected, raw.ignored + len(ignored), ratings)


class _Cleaner(dict[Any, Any]):
    """Cleans each distinct value once. An unusable one gives None, and leaves its reason."""

    def __init__(self, clean: Callable[[Any], Any]) -> None:
        self._clean = clean
        self.reasons: dict[Any, str] = {}

    def __missing__(self, key: Any) -> Any:
        try:
            self[key] = result = self._clean(key)
        except Unusable as problem:
            self[key], self.reasons[key], result = None, str(problem), None
        return result


def _cleaned(
    values: Sequence[Any], clean: Callable[[Any], Any], role: str
) -> tuple[list[Any], dict[int, str]]:
    """Clean values, with None and a reason at the index of each unusable one."""
    # Other types can't be keys: lists are not hashable, and True is equal to 1.
    plain = all_text(values) or set(map(type, values)) <= {str, int, type(None)}
    keys = values if plain else range(len(values))
    cleaner = _Cleaner(clean if plain else lambda at: clean(values[at]))
    results = list(map(cleaner.__getitem__, keys))
    reasons = cleaner.reasons
    if not reasons:
        return results, {}
    return results, {at: f"the {role} {reasons[k]}" for at, k in enumerate(keys) if k in reasons}


def _ids(values: Sequence[Any], role: str) -> tuple[list[Any], dict[int, str]]:
    return (list(values), {}) if already_clean(values) else _cleaned(values, checked_id, role)


def _times(values: Sequence[Any], reader: TimeReader) -> tuple[NDArray[np.int64], dict[int, str]]:
    times, problems = reader.read(values)
    for at in np.flatnonzero(times > time.time_ns() // 1_000 + DAY).tolist():
        problems[at] = "is more than a day in the future"
    return times, {at: f"the time {problem}" for at, problem in problems.items()}


def _rating(value: object) -> float:
    try:
        rating = float(str(value).replace(",", "."))
    except ValueError:
        rating = math.nan
    if not math.isfinite(rating):
        raise Unusable("is not a number")
    return rating


def _sort_types(
    kinds: Sequence[Any], mapper: Mapper, problems: dict[int, str]
) -> tuple[list[int], list[int]]:
    """The events to ignore and the removals. What is wrong with an ignored event is no problem."""
    ignored, removing = [], []
    for at, kind in enumerate(kinds):
        if is_missing(kind) or isinstance(kind, dict | list):
            if mapper.events:
                problems[at] = "the event type is missing"
        elif type_key(kind) in mapper.removals:
            removing.append(at)
            if mapper.preset.removal_hint and problems.get(at, "").endswith("is missing"):
                problems[at] += f": {mapper.preset.removal_hint}"
        elif mapper.ignores(kind):
            ignored.append(at)
            problems.pop(at, None)
    return ignored, removing


def _rejections(raw: RawEvents, problems: dict[int, str], users: list[Any]) -> list[Rejection]:
    """One for each row or message, however many of its events are bad."""
    found: dict[int, tuple[str, str | None]] = {}
    for at in sorted(problems):
        found.setdefault(raw.origins[at], (problems[at], users[at]))
    found |= {origin: (reason, None) for origin, reason in raw.unreadable.items()}
    rejections = []
    for origin, (reason, user) in sorted(found.items()):
        position, text = raw.locate(origin)
        content = text[:CONTENT_LENGTH]
        if user:
            content = _naming(user, content)
        rejections.append(Rejection(*map(_valid_text, (reason, position, content))))
    return rejections


def _naming(user: str, content: str) -> str:
    """`forget` has only a hash, so it finds her entries by an id that is a word or in quotes."""
    quoted = json.dumps(user, ensure_ascii=False)
    if quoted in content or user in _WORD.findall(content):
        return content
    return f"[user {quoted}] {content}"[:CONTENT_LENGTH]


def _valid_text(text: str) -> str:
    return text.encode(errors="replace").decode()
