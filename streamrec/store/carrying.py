"""Taking users' own rows along to a new generation, which is far quicker than computing them."""

from collections.abc import Iterator

import numpy as np

from streamrec.engine.derived import Refreshed
from streamrec.engine.facts import Facts
from streamrec.engine.ragged import Ragged, batches
from streamrec.models.rows import ENTRY
from streamrec.models.state import USER_KINDS
from streamrec.store import codec
from streamrec.store.connection import Client, values_of
from streamrec.store.keys import GenerationKeys, named

_USERS_AT_ONCE = 2000


def carried_rows(
    client: Client, former: GenerationKeys, former_items: list[str], facts: Facts
) -> Iterator[Refreshed]:
    """The stored rows of the users that `facts` has, with the numbers that it gives to items."""
    numbers = np.array([facts.items.get(name, -1) for name in former_items], np.int64)
    users = facts.history_sizes.nonzero()[0]
    for part in batches(users, np.ones(len(users)), _USERS_AT_ONCE):
        refreshed = Refreshed()
        for kind in USER_KINDS:
            values = values_of(client, named(former.rows[kind], facts.users.names_of(part)))
            table, offsets = codec.join(values, ENTRY)
            rows = Ragged(part, offsets, numbers[table["item"]], table["weight"])
            refreshed.rows.append((kind, rows.where(rows.keys >= 0)))
        yield refreshed
