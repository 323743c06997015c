"""A streaming recommender: Kafka in, exact state in Redis, fresh top-N lists out."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from streamrec.errors import StreamrecError
    from streamrec.events.entries import CatalogueEntry
    from streamrec.serving.async_reader import AsyncReader
    from streamrec.evaluation.replaying import replay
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
    "replay": "evaluation.replaying",
}
__all__ = [
    "AsyncReader",
    "CatalogueEntry",
    "Reader",
    "Recommendation",
    "Recommendations",
    "StreamrecError",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'streamrec' has no attribute {name!r}")
    return getattr(import_module(f"streamrec.{_HOMES[name]}"), name)
