"""Visitors as the models see them, from histories that the facts need not have yet."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from streamrec.engine.facts import Facts
from streamrec.engine.lookalikes import lookalike_rows
from streamrec.engine.ragged import Ragged
from streamrec.models.rows import ENTRY, Row
from streamrec.models.state import Visitor


def visitors_with(
    facts: Facts,
    histories: Ragged,
    nows: Sequence[int],
    decay: Sequence[Row],
    with_lookalikes: bool = True,
) -> list[Visitor]:
    """Each at her own now."""
    items, times = histories.keys.astype(np.intp), histories.values
    lookalike = [b""] * len(nows)
    if with_lookalikes:
        lookalike = lookalike_rows(facts, histories).packed(ENTRY)
    bounds = pairwise(histories.offsets.tolist())
    return [
        Visitor(items[low:high], now - int(times[high - 1]) if high > low else 0, *rows)
        for (low, high), now, *rows in zip(bounds, nows, decay, lookalike, strict=True)
    ]
