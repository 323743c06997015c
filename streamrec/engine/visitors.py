"""Visitors as the models see them, from histories that the facts need not have yet."""

from collections.abc import Collection, Sequence
from itertools import pairwise, starmap

import numpy as np

from streamrec.engine.circles import circle_rows
from streamrec.engine.facts import Facts
from streamrec.engine.jobs import Computed
from streamrec.engine.lookalikes import lookalike_rows
from streamrec.engine.ragged import Ragged
from streamrec.models.rows import ENTRY, Row
from streamrec.models.state import USER_KINDS, Kind, Visitor


def rows_from(facts: Facts, histories: Ragged) -> Computed:
    """The users' own rows but for their decay scores, in the order of `USER_KINDS`."""
    return [*lookalike_rows(facts, histories), (Kind.CIRCLE, circle_rows(facts, histories))]


def visitors_with(
    facts: Facts,
    histories: Ragged,
    nows: Sequence[int],
    decay: Sequence[Row],
    own_rows: Collection[Kind] = USER_KINDS,
) -> list[Visitor]:
    """Each at her own now."""
    items, times = histories.keys.astype(np.intp), histories.values
    wanted = rows_from(facts, histories) if Kind.LOOKALIKE in own_rows else []
    computed = [rows.packed(ENTRY) for _, rows in wanted]
    hers = starmap(slice, pairwise(histories.offsets.tolist()))
    return [
        Visitor(
            items[at], times[at], now - int(times[at.stop - 1]) if at.stop > at.start else 0, *rows
        )
        for at, now, *rows in zip(hers, nows, decay, *computed, strict=True)
    ]
