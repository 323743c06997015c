"""A whole log, held compactly until each shard has taken it."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from streamrec.engine.log import Log
from streamrec.events.batch import EventBatch, Rejection, Removal
from streamrec.store.rejected import REJECTED_KEPT


@dataclass
class Backfill:
    log: Log = field(default_factory=Log)
    removals: list[Removal] = field(default_factory=list)
    last_rejected: list[Rejection] = field(default_factory=list)
    rejected: int = 0
    ignored: int = 0

    @staticmethod
    def of(batches: Iterable[EventBatch]) -> "Backfill":
        whole = Backfill()
        for batch in batches:
            whole.log.extend(batch)
            whole.removals += batch.removals
            whole.last_rejected = (whole.last_rejected + batch.rejected)[-REJECTED_KEPT:]
            whole.rejected += len(batch.rejected)
            whole.ignored += batch.ignored
        return whole
