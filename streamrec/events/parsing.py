"""JSON text as objects, within the limits on size and nesting."""

import json
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import repeat
from operator import add
from typing import Any

import msgspec

from streamrec.events.limits import MESSAGE_SIZE, NESTING, TOO_DEEP, TOO_LARGE, Unusable
from streamrec.events.paths import depth

_decode = msgspec.json.Decoder().decode
_MALFORMED = (ValueError, msgspec.DecodeError)


def parse_all(texts: Sequence[Any], parse: Callable[[Any], Any]) -> list[Any]:
    """Each text as an object, or as the `Unusable` that `parse` raised for it."""
    with suppress(*_MALFORMED):
        longest = max(map(len, texts))
        if longest <= 2 * NESTING or (longest <= MESSAGE_SIZE and _brackets(texts) <= NESTING):
            return list(map(_decode, texts))
    objects = []
    for text in texts:
        try:
            objects.append(parse(text))
        except Unusable as problem:
            objects.append(problem)
    return objects


def parse_json(text: str | bytes) -> Any:
    if len(text) > MESSAGE_SIZE:
        raise Unusable(TOO_LARGE)
    try:
        parsed = _decode(text)
    except RecursionError:
        raise Unusable(TOO_DEEP) from None
    except _MALFORMED as error:
        parsed = _parse_loosely(text, error)
    return shallow(parsed) if len(text) > 2 * NESTING and _brackets([text]) > NESTING else parsed


def shallow(parsed: Any) -> Any:
    if depth(parsed) > NESTING:
        raise Unusable(TOO_DEEP)
    return parsed


def _parse_loosely(text: str | bytes, error: Exception) -> Any:
    """Python producers write NaN for a missing number, which only Python's own parser takes."""
    with suppress(ValueError, RecursionError):
        return json.loads(text)
    cause = re.sub(r"^JSON is malformed: | \(byte \d+\)$", "", str(error))
    raise Unusable(
        f"it is not JSON ({'invalid text' if isinstance(error, UnicodeError) else cause})"
    )


def _brackets(texts: Sequence[Any]) -> int:
    """No text is nested deeper than this."""
    kind = type(texts[0])
    counts = (map(kind.count, texts, repeat(mark)) for mark in ("{[" if kind is str else b"{["))
    return max(map(add, *counts))
