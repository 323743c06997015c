"""Catalogue files, in any format that a log may have."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from streamrec.events.catalogue_columns import ROLES, CatalogueMapper
from streamrec.events.entries import CatalogueChange, checked_change, is_text
from streamrec.events.ids import is_missing
from streamrec.events.limits import Unusable
from streamrec.events.logs import name_of, open_log, reading
from streamrec.events.parsing import parse_json
from streamrec.events.validation import RawEvents

_YES = {"true", "t", "yes", "y", "1", "1.0", "x", "hidden"}
_NO = {"false", "f", "no", "n", "0", "0.0"}
_NO_CATEGORY = "(no genres listed)"  # in MovieLens


def read_catalogue(
    path: str | Path,
    columns: dict[str, str] | None = None,
    split: str = "|",
    encoding: str | None = None,
    notify: Callable[[str], None] = lambda _: None,
) -> list[CatalogueChange]:
    """A change for each item. `columns` names the columns of some roles; `notify` is told all.

    An item with several rows gets the categories of them all, and is hidden if any says so.
    """
    name = name_of(path)
    mapper = CatalogueMapper(columns or {})
    changes: dict[str, CatalogueChange] = {}
    with ExitStack() as copies, reading(name):
        log = open_log(path, copies, encoding, mapper)
        notify(f"{name}: {mapper.description}")
        for raw in log.chunks():
            for change in _changes(raw, split):
                earlier = changes.get(change.item)
                changes[change.item] = _joined(earlier, change) if earlier else change
        if not changes:
            raise Unusable("it has no rows")
    return list(changes.values())


def _changes(raw: RawEvents, split: str) -> Iterator[CatalogueChange]:
    for origin, reason in raw.unreadable.items():
        raise _bad_row(raw, origin, reason)
    absent = [None] * len(raw.origins)
    rows = zip(raw.origins, *(raw.columns.get(role, absent) for role in ROLES), strict=True)
    for origin, item, title, categories, hidden in rows:
        try:
            values = _text(title), _categories(categories, split), _flag(hidden)
            yield checked_change(CatalogueChange(item, *values))
        except Unusable as problem:
            raise _bad_row(raw, origin, str(problem)) from None


def _bad_row(raw: RawEvents, origin: int, reason: str) -> Unusable:
    position, content = raw.locate(origin)
    return Unusable(f"{reason}, in {position}: {content[:120]!r}. The catalogue is unchanged")


def _text(value: Any) -> Any:
    """A number such as 1984 is text too."""
    if isinstance(value, str) and "\0" not in value and not is_text(value):
        raise Unusable("the text does not decode: set input.encoding")
    if isinstance(value, int | float):
        return "" if value != value else str(value)
    return value


def _categories(value: Any, split: str) -> list[Any] | None:
    if value is None:
        return None
    if isinstance(value, str) and value.lstrip().startswith(('["', "[]")):
        value = parse_json(value)
    elif isinstance(value, str) and split:
        value = value.split(split)
    names = map(_text, value if isinstance(value, list) else [value])
    return [name for name in names if not is_missing(name) and name != _NO_CATEGORY]


def _flag(value: Any) -> bool | None:
    if value is None:
        return None
    word = str(value).strip().casefold()
    if word not in _YES and word not in _NO and not is_missing(str(value)):
        raise Unusable("hidden should be true or false, yes or no, 1 or 0")
    return word in _YES


def _joined(earlier: CatalogueChange, later: CatalogueChange) -> CatalogueChange:
    def either(old: Any, new: Any) -> Any:
        return new if new or old is None else old

    categories = either(earlier.categories, later.categories)
    if earlier.categories and later.categories:
        categories = tuple(dict.fromkeys([*earlier.categories, *later.categories]))
    title, hidden = either(earlier.title, later.title), either(earlier.hidden, later.hidden)
    return CatalogueChange(later.item, title, categories, hidden)
