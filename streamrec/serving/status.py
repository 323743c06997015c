"""What a namespace holds, and how fresh it is."""

from typing import Any

import msgspec

from streamrec.events.batch import SECOND
from streamrec.serving.results import iso_time
from streamrec.store.connection import Client
from streamrec.store.head import read_heads, read_learned, read_settings
from streamrec.store.keys import GenerationKeys, Keys
from streamrec.store.lease import holder_role
from streamrec.store.merged import merged_head


def status(client: Client, namespace: str) -> dict[str, Any]:
    keys = Keys(namespace)
    heads = read_heads(client, namespace)
    head = merged_head(heads)
    generation = GenerationKeys(keys, head.generation)
    settings, learned = read_settings(client, generation), read_learned(client, generation)
    return {
        "namespace": namespace,
        "users": head.users,
        "items": head.items,
        "interactions": head.interactions,
        "events": head.events,
        "rejected": head.rejected,
        "ignored": head.ignored,
        "settled": head.settled and not head.lag,
        "lag": head.lag,
        "staleness": round(head.staleness("neighbours"), 3),
        "transition_staleness": round(head.staleness("transitions"), 3),
        "decay_staleness": round(head.staleness("decay"), 3),
        "as_of": iso_time(head.now),
        "committed_at": iso_time(round(head.committed_at * SECOND)),
        "writer": holder_role(client, keys),
        "shards": [
            {"writer": holder_role(client, Keys(namespace, n)), "lag": h.lag, "settled": h.settled}
            for n, h in enumerate(heads)
        ],
        "format": head.format,
        "samples": learned.samples,
        "accuracy": {model: round(ndcg, 4) for model, ndcg in learned.accuracy.items()},
        "weights": learned.in_force(settings),
        "settings": msgspec.to_builtins(settings),
    }
