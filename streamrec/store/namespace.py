"""Writing to a whole namespace, however many shards it has."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any

from streamrec.events.batch import EventBatch
from streamrec.store.backfill import Backfill
from streamrec.store.connection import Client
from streamrec.store.head import shard_count
from streamrec.store.writer import Writer


@contextmanager
def owning_all(
    client: Client, namespace: str, settings: Mapping[str, Any]
) -> Iterator[list[Writer]]:
    """A writer with the lease for each shard. Refuses if any shard has a live writer."""
    with ExitStack() as stack:
        shards = range(shard_count(client, namespace, settings))
        yield [stack.enter_context(Writer(client, namespace, settings, shard=n)) for n in shards]


def ingest(
    client: Client, namespace: str, settings: Mapping[str, Any], batches: Iterable[EventBatch]
) -> None:
    """Adds a whole log. If this is interrupted, running it again does no harm."""
    with owning_all(client, namespace, settings) as writers:
        whole = Backfill.of(batches)
        for writer in writers:
            writer.backfill(whole)
            writer.unload()
