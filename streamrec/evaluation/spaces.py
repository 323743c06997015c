"""What tuning may change in each model, and within which bounds."""

from collections.abc import Collection, Mapping
from operator import attrgetter
from typing import Any

from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)

from streamrec.errors import SettingsError
from streamrec.evaluation.lineup import Entrant, Production
from streamrec.models.signals import TIME_CONSTANTS

Space = dict[str, BaseDistribution]

_NEIGHBOURS = IntDistribution(10, 800, log=True)
_PKNN: Space = {
    "pknn.k": _NEIGHBOURS,
    "pknn.q": FloatDistribution(1e-5, 0.5, log=True),
    "pknn.b1": FloatDistribution(1, 300, log=True),
    "pknn.b2": FloatDistribution(2, 1000, log=True),
    "pknn.c": FloatDistribution(0.1, 8, log=True),
}
_RECENT: Space = _PKNN | {"recent.decay": FloatDistribution(0.3, 1)}
_NEXT: Space = {
    "next.decay": FloatDistribution(0.3, 1),
    "next.steps": IntDistribution(1, 50, log=True),
    "next.shrink": FloatDistribution(0.5, 200, log=True),
}
_KNN: Space = {
    "k": _NEIGHBOURS,
    "similarity": CategoricalDistribution(["cosine", "jaccard", "dice", "asymmetric", "tversky"]),
    "shrink": FloatDistribution(0.1, 1000, log=True),
    "alpha": FloatDistribution(0, 1),
    "beta": FloatDistribution(0, 1),
    "weighting": CategoricalDistribution(["none", "tfidf", "bm25"]),
}
_WALK: Space = {"k": _NEIGHBOURS, "alpha": FloatDistribution(0, 2)}
SPACES: dict[str, Space] = {
    "pknn": _PKNN | {"pknn.alpha": FloatDistribution(0, 1)},
    "timepop": {
        "timepop.beta": FloatDistribution(1e-4, 10, log=True),
        "timepop.tau": IntDistribution(0, 20),
    },
    "recent": _RECENT,
    "next": _NEXT,
    "trending": {"trending.time_constant": CategoricalDistribution(["", *TIME_CONSTANTS])},
    "blend": _RECENT | _NEXT,
    "itemknn": _KNN,
    "userknn": _KNN,
    "p3alpha": _WALK,
    "rp3beta": _WALK | {"beta": FloatDistribution(0, 1.5)},
    "ease": {"regularization": FloatDistribution(1, 1e5, log=True)},
    "ials": {
        "factors": IntDistribution(8, 256, log=True),
        "regularization": FloatDistribution(0.01, 300, log=True),
        "alpha": FloatDistribution(0.5, 100, log=True),
    },
    "slim": {
        "l1": FloatDistribution(0.01, 30, log=True),
        "l2": FloatDistribution(1, 3000, log=True),
    },
}


def space_of(model: str, fixed: Collection[str]) -> Space:
    """The model's space without the options that are fixed."""
    taken = {*fixed, *(f"{model}.{key}" for key in fixed)}
    space = {key: bounds for key, bounds in SPACES.get(model, {}).items() if key not in taken}
    if not space:
        raise SettingsError(f"{model} has nothing to tune: choose one of {', '.join(SPACES)}")
    return space


def current(model: Entrant, space: Space) -> dict[str, Any]:
    holder = model.settings if isinstance(model, Production) else model
    return {key: attrgetter(key)(holder) for key in space}


def within(options: Mapping[str, Any], space: Mapping[str, Any]) -> dict[str, Any]:
    """The nearest point of the space."""
    return {
        key: value
        if isinstance(value, str)
        else type(space[key].low)(min(max(value, space[key].low), space[key].high))
        for key, value in options.items()
    }


def rounded(options: Mapping[str, Any]) -> dict[str, Any]:
    """Three digits are enough, and keep the config readable."""
    return {
        key: float(f"{value:.3g}") if isinstance(value, float) else value
        for key, value in options.items()
    }
