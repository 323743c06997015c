"""Small seeded logs, as frames and as files."""

import numpy as np
import pandas as pd

from tests.cases import START


def frame_of(events):
    frame = pd.DataFrame(events, columns=["user", "item", "time", "rating"][: len(events[0])])
    return frame.assign(time=pd.to_datetime(frame.time, unit="us"))


def tastes(users=120, seed=0, each=12):
    """Each user keeps to one of six groups of 20 items, which any personal model should find."""
    rng = np.random.default_rng(seed)
    return [
        (f"u{user}", f"g{user % 6}-{item}", START + int(rng.integers(10**7)) * 10**6, rating)
        for user in range(users)
        for item, rating in zip(rng.permutation(20)[:each], rng.integers(1, 6, each), strict=True)
    ]


def names_of(data, places=slice(None)):
    users, items, times = data.events.take(places)
    columns = data.users.names_of(users), data.items.names_of(items), times.tolist()
    return list(zip(*columns, strict=True))
