"""The parts that a score is made of."""

from typing import NamedTuple

from streamrec.models.rows import Array, Row, unpacked
from streamrec.models.state import Kind, State


class Part(NamedTuple):
    signal: str
    amount: float
    source: int | None = None  # the history item whose row it comes from


def weight_in(row: Row, item: int) -> float:
    items, weights = unpacked(row)
    return float(weights[items == item].sum())


def row_parts(
    state: State, signal: str, kind: Kind, sources: list[int], factors: Array, item: int
) -> list[Part]:
    """What each source's row, times its factor, gives to the item."""
    rows = zip(sources, factors.tolist(), state.rows(kind, sources), strict=True)
    return [Part(signal, factor * weight_in(row, item), source) for source, factor, row in rows]
