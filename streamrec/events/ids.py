"""Ids are text, and each id has one spelling."""

import re
from numbers import Integral

from streamrec.events.limits import ID_LENGTH, Unusable

# How databases, spreadsheets, pandas, R, JavaScript and GA4 write "no value". Case matters,
# because Nan and Na are names.
_MISSING = frozenset(
    "|NA|N/A|n/a|#N/A|<NA>|NaN|nan|null|Null|NULL|None|undefined|\\N|(not set)".split("|")
)
_WHOLE_FLOAT = re.compile(r"(0|-?[1-9][0-9]*)\.0+")
_NOT_TEXT = re.compile("[\0\ud800-\udfff]")
# A spreadsheet writes long numbers like this, and different ids then look the same.
ROUNDED = re.compile(r"[1-9](?:[.,][0-9]{1,5})?E\+[0-9]{2}")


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
        raise Unusable("is not valid text: for a file, set input.encoding")
    if "+" in text and ROUNDED.fullmatch(text):
        raise Unusable("was rounded by a spreadsheet: export the column as text")
    whole = _WHOLE_FLOAT.fullmatch(text)
    return whole[1] if whole else text


def is_missing(value: object) -> bool:
    return value is None or (isinstance(value, str) and value.strip() in _MISSING)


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
