"""A streaming recommender: Kafka in, exact state in Redis, fresh top-N lists out."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from streamrec.errors import StreamrecError
    from streamrec.evaluation.fitted import Baseline, Interactions
    from streamrec.evaluation.memory import Recommender
    from streamrec.evaluation.offline import evaluate
    from streamrec.evaluation.replaying import replay
    from streamrec.evaluation.tuning import tune
    from streamrec.events.entries import CatalogueEntry
    from streamrec.serving.async_reader import AsyncReader
    from streamrec.serving.reader import Reader
    from streamrec.serving.results import Recommendation, Recommendations

# Imported on first use, so that `streamrec --help` loads none of them.
_HOMES = {
    "AsyncReader": "serving.async_reader",
    "CatalogueEntry": "events.entries",
    "Reader": "serving.reader",
    "Recommendation": "serving.results",
    "Recommendations": "serving.results",
    "StreamrecError": "errors",
    "Baseline": "evaluation.fitted",
    "Interactions": "evaluation.fitted",
    "Recommender": "evaluation.memory",
    "evaluate": "evaluation.offline",
    "replay": "evaluation.replaying",
    "tune": "evaluation.tuning",
}
__all__ = [
    "AsyncReader",
    "Baseline",
    "CatalogueEntry",
    "Interactions",
    "Reader",
    "Recommendation",
    "Recommendations",
    "Recommender",
    "StreamrecError",
    "evaluate",
    "replay",
    "tune",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'streamrec' has no attribute {name!r}")
    return getattr(import_module(f"streamrec.{_HOMES[name]}"), name)
