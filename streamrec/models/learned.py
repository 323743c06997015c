"""What a namespace has learned from its own stream."""

import msgspec

from streamrec.models.settings import ModelSettings
from streamrec.models.weights import STARTING_WEIGHTS


class Learned(msgspec.Struct):
    weights: dict[str, float] = msgspec.field(default_factory=STARTING_WEIGHTS.copy)
    # NDCG@10 of each model on the latest samples, each scored before it was learned.
    accuracy: dict[str, float] = msgspec.field(default_factory=dict)
    samples: int = 0

    def in_force(self, settings: ModelSettings) -> dict[str, float]:
        """Pinned weights win over learned ones."""
        return settings.blend.weights or self.weights
