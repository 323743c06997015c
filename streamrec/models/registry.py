"""The models by name."""

from collections.abc import Callable
from typing import NamedTuple

from streamrec.errors import SettingsError
from streamrec.models import pknn, popular, timepop
from streamrec.models.state import Array, Scores, State, Visitor


class Model(NamedTuple):
    # Besides state and visitor, `score` may be given the most popular items that she can be shown.
    score: Callable[[State, Visitor, Array], Scores]
    needs_popular: bool = False
    needs_history: bool = True
    needs_decay: bool = False
    # Turns what `score` ranks by into the score that is shown.
    shown_as: Callable[[Array], Array] | None = None


MODELS = {
    "pknn": Model(pknn.score, needs_popular=True, shown_as=pknn.probability),
    "timepop": Model(timepop.score, needs_decay=True),
    "popular": Model(popular.score, needs_popular=True, needs_history=False),
}
DEFAULT_MODEL = "pknn"
FALLBACK = "popular"


def model_named(name: str) -> Model:
    if name not in MODELS:
        raise SettingsError(f"There is no model {name!r}: choose one of {', '.join(MODELS)}")
    return MODELS[name]
