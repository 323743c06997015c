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
    facts: Facts, histories: Ragged, nows: Sequence[int], decay: Sequence[Row] | None
) -> list[Visitor]:
    """Each at her own now. Without `decay`, they get none of their own rows."""
    items, times, none = histories.keys.astype(np.intp), histories.values, [b""] * len(nows)
    own = (decay, lookalike_rows(facts, histories).packed(ENTRY)) if decay else (none, none)
    bounds = pairwise(histories.offsets.tolist())
    return [
        Visitor(items[low:high], now - int(times[high - 1]) if high > low else 0, *rows)
        for (low, high), now, *rows in zip(bounds, nows, *own, strict=True)
    ]
