"""Ids are text, and each id has one spelling."""

import math
import re
from collections.abc import Sequence
from numbers import Integral
from typing import Any

from streamrec.events.limits import ID_LENGTH, Unusable

# How databases, spreadsheets, pandas, R, JavaScript and GA4 write "no value". Case matters,
# because Nan and Na are names.
_MISSING = {"", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "\\N", "(not set)"}
_MISSING |= {"null", "Null", "NULL", "None", "undefined"}
_WHOLE_FLOAT = re.compile(r"(0|-?[1-9][0-9]*)\.0+")
_NOT_TEXT = re.compile("[\0\ud800-\udfff]")
_ROUNDED = re.compile(r"[1-9](?:[.,][0-9]{1,5})?E\+[0-9]{2}")


def clean_id(value: object) -> str | None:
    """The id that a value spells, or None if it spells none.

    >>> clean_id(17850), clean_id(17850.0), clean_id("17850.0"), clean_id("007"), clean_id("NA")
    ('17850', '17850', '17850', '007', None)
    """
    try:
        return checked_id(value)
    except Unusable:
        return None


def checked_id(value: object) -> str:
    """Like `clean_id`, but raises `Unusable` with the end of a sentence that says why."""
    text = value.strip() if isinstance(value, str) else _spelt(value)
    if text in _MISSING:
        raise Unusable("is missing")
    if len(text) > ID_LENGTH:
        raise Unusable(f"is longer than {ID_LENGTH} characters")
    if text.isalnum():
        return text
    if _NOT_TEXT.search(text):
        raise Unusable("holds a NUL or bytes that are not text: for a file, see input.encoding")
    refuse_rounded(text)
    whole = _WHOLE_FLOAT.fullmatch(text)
    return whole[1] if whole else text


def is_missing(value: object) -> bool:
    if isinstance(value, str):
        return value.strip() in _MISSING
    return value is None or (isinstance(value, float) and math.isnan(value))


def already_clean(values: Sequence[Any]) -> bool:
    """A quick test of a whole column, which may say no to clean ids but never yes to others."""
    if not all_text(values):
        return False
    text = "".join(values)
    return (
        text.isprintable()
        and not any(mark in text for mark in (" ", ".0", "E+"))
        and max(map(len, values), default=0) <= ID_LENGTH
        and _MISSING.isdisjoint(values)
    )


def all_text(values: Sequence[Any]) -> bool:
    try:
        # Several times faster than asking each value for its type.
        "".join(values)
    except TypeError:
        return False
    return True


def refuse_rounded(text: str) -> None:
    """A spreadsheet writes long numbers as 1.23457E+11, and different ones then look the same."""
    if "+" in text and _ROUNDED.fullmatch(text):
        raise Unusable("was rounded by a spreadsheet: export the column as text")


def _spelt(value: object) -> str:
    if type(value) is int or (isinstance(value, Integral) and not isinstance(value, bool)):
        return str(value)
    if isinstance(value, dict | list | tuple):
        raise Unusable("is an object or a list: name the field inside it")
    if isinstance(value, bool | bytes):
        raise Unusable("is neither text nor a number")
    if isinstance(value, float) and abs(value) > 2**53:
        raise Unusable("is a float too large to hold all its digits: write it as text")
    return str(value)
