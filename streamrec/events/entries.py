"""What the catalogue says about an item, and changes to that."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from streamrec.events.ids import checked_id
from streamrec.events.limits import Unusable

TITLE_LENGTH = 2_000
CATEGORY_LENGTH = 512
CATEGORIES = 200


class CatalogueEntry(NamedTuple):
    title: str = ""
    categories: tuple[str, ...] = ()
    hidden: bool = False

    def as_json(self) -> dict[str, Any]:
        return {**self._asdict(), "categories": list(self.categories)}


class CatalogueChange(NamedTuple):
    """New values for an item. What is None stays as it is."""

    item: str
    title: str | None = None
    categories: Sequence[str] | None = None
    hidden: bool | None = None


def checked_change(change: CatalogueChange) -> CatalogueChange:
    """The change with each value in its one spelling. Raises `Unusable` with the reason."""
    item, title, categories, hidden = change
    try:
        item = checked_id(item)
    except Unusable as problem:
        raise Unusable(f"the item {problem}") from None
    if title is not None:
        title = _text(title, "the title", TITLE_LENGTH)
    if categories is not None:
        given = [categories] if isinstance(categories, str) else categories
        names = (category_name(_text(name, "a category", CATEGORY_LENGTH)) for name in given)
        categories = tuple(dict.fromkeys(filter(None, names)))
        if len(categories) > CATEGORIES:
            raise Unusable(f"the item has more than {CATEGORIES} categories")
    if hidden is not None and not isinstance(hidden, bool):
        raise Unusable("hidden is neither true nor false")
    return CatalogueChange(item, title, categories, hidden)


def category_name(text: str) -> str:
    """Names that differ only in their kind or number of spaces are the same."""
    return " ".join(text.split())


def is_text(value: str) -> bool:
    """Whether it can be stored: it has no NUL, and no bytes that failed to decode."""
    return "\0" not in value and value.encode(errors="ignore").decode() == value


def _text(value: object, what: str, longest: int) -> str:
    if not isinstance(value, str) or not is_text(value):
        raise Unusable(f"{what} is not valid text")
    if len(value) > longest:
        raise Unusable(f"{what} is longer than {longest:,} characters")
    return value.strip()
