"""Why an item has its score."""

from collections import defaultdict
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

import numpy as np

from streamrec.models.registry import model_named
from streamrec.models.state import Visitor
from streamrec.store.reading import Served

_PHRASES = {
    "next": "others had it soon after",
    "previous": "others had it shortly before",
    "together": "others had it in the same visit",
    "siblings": "their ids are close",
    "circle": "people who had the same items have had it lately",
    "timepop": "popular with people who had the same items earlier",
    "lookalike": "people with a like recent history had it at this point",
}


@dataclass(frozen=True)
class Reason:
    signal: str
    score: float
    # The history item behind it, and how many users have both; or how many have the item.
    because_of: str | None
    count: int | None
    text: str


class Explanation(NamedTuple):
    """The scores of the parts, largest first, add up to `score`."""

    item: str
    score: float
    model: str
    parts: list[Reason]

    def as_json(self) -> dict[str, Any]:
        return self._asdict() | {"parts": [asdict(part) for part in self.parts]}


def explain(state: Served, visitor: Visitor, item: str, model: str) -> Explanation:
    (number,) = state.numbers([item])
    amounts = {} if number is None else _amounts(state, visitor, number, model)
    sources = list({source for _, source in amounts if source is not None})
    names = {n: name for n, name in zip(sources, state.names(sources), strict=True) if name}
    shared = dict(zip(names, state.cooccurrences(item, list(names.values())), strict=True))
    reasons = []
    for (signal, source), amount in sorted(amounts.items(), key=lambda entry: -entry[1]):
        count = shared.get(source) if source is not None else None
        if signal == "popular":
            count = int(state.popularity(np.array([number]))[0])
        because_of = None if source is None else names.get(source)
        reasons.append(Reason(signal, amount, because_of, count, _text(signal, count)))
    return Explanation(item, sum(amounts.values(), 0.0), model, reasons)


def _amounts(
    state: Served, visitor: Visitor, item: int, name: str
) -> dict[tuple[str, int | None], float]:
    """By signal and history item. Signals that differ only in how far they look back are joined."""
    model = model_named(name)
    if not (len(visitor.history) or model.without_history):
        return {}
    if not model.parts:
        items, values = model.score(state, visitor, np.array([item]))
        score = float(values[items == item].sum())
        return {(name, None): score} if score > 0 else {}
    amounts: dict[tuple[str, int | None], float] = defaultdict(float)
    for signal, amount, source in model.parts(state, visitor, item):
        if amount > 0:
            amounts[signal.partition("_")[0], source] += amount
    if model.shown_as and (total := sum(amounts.values())):
        scale = float(model.shown_as(np.array(total))) / total
        return {key: amount * scale for key, amount in amounts.items()}
    return amounts


def _text(signal: str, count: int | None) -> str:
    people = f"{count:,} {'person' if count == 1 else 'people'}" if count is not None else ""
    if signal == "popular":
        return f"{people} had it"
    if signal == "trending":
        return "in demand lately"
    return "; ".join(filter(None, [f"{people} had both" if count else "", _PHRASES.get(signal)]))
