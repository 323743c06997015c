"""The models by name."""

from collections.abc import Callable
from typing import NamedTuple

from streamrec.errors import SettingsError
from streamrec.models import blend, pknn, popular, timepop, trending
from streamrec.models.parts import Part
from streamrec.models.rows import Array, Scores
from streamrec.models.state import USER_KINDS, Kind, State, Visitor
from streamrec.models.stepped import NEXT, RECENT


class Model(NamedTuple):
    # Besides state and visitor, `score` may be given the most popular items that she can be shown.
    score: Callable[[State, Visitor, Array], Scores]
    # What one item's score adds up from, if it is more than one thing.
    parts: Callable[[State, Visitor, int], list[Part]] | None = None
    # The refresh jobs whose rows it reads.
    reads: tuple[str, ...] = ()
    # Which of the visitor's own rows it reads: the first of `USER_KINDS`, all or none.
    own_rows: tuple[Kind, ...] = ()
    needs_popular: bool = False
    # The label of its list for a visitor without a history, unless that is the fallback's.
    without_history: str | None = None
    # Turns what `score` ranks by into the score that is shown.
    shown_as: Callable[[Array], Array] | None = None
    # Asks for the rows of many visitors at once, which saves a round trip for each.
    prepare: Callable[[State, list[Visitor]], None] | None = None


MODELS = {
    "blend": Model(
        blend.score,
        blend.parts,
        ("neighbours", "transitions", "siblings", "decay"),
        own_rows=USER_KINDS,
        without_history="trending",
        prepare=blend.prepare,
    ),
    "pknn": Model(
        pknn.score, pknn.parts, ("neighbours",), needs_popular=True, shown_as=pknn.probability
    ),
    "timepop": Model(timepop.score, reads=("decay",), own_rows=(Kind.DECAY,)),
    "recent": Model(RECENT.score, RECENT.parts, ("neighbours",)),
    "next": Model(NEXT.score, NEXT.parts, ("transitions",)),
    "trending": Model(trending.score, without_history="trending"),
    "popular": Model(popular.score, needs_popular=True, without_history="popular"),
}
DEFAULT_MODEL = "blend"
FALLBACK = "popular"


def model_named(name: str) -> Model:
    if name not in MODELS:
        raise SettingsError(f"There is no model {name!r}: choose one of {', '.join(MODELS)}")
    return MODELS[name]
