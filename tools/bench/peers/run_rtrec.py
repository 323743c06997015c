"""rtrec's online SLIM, in memory: a bulk fit of 80%, then one batch of up to 10,000, then reads."""

import json
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from rtrec.models import SLIM
from rtrec.recommender import Recommender

log = np.load(sys.argv[1])
frame = pd.DataFrame(
    {"user": log["users"], "item": log["items"], "tstamp": log["seconds"] * 1.0, "rating": 1.0}
)
past, following = frame[: len(frame) * 4 // 5], frame[len(frame) * 4 // 5 :][:10_000]
model = Recommender(SLIM(min_value=0, max_value=15, nn_feature_selection=50))


def seconds(work, *arguments, **options):
    began = time.perf_counter()
    work(*arguments, **options)
    return time.perf_counter() - began


bulk = seconds(model.bulk_fit, past)
incremental = seconds(model.fit, following, batch_size=10_000)
users = np.random.default_rng(0).choice(past.user.unique(), 500).tolist()
found = {
    "bulk": len(past) / bulk,
    "incremental": len(following) / incremental,
    "read": 1000 * np.median([seconds(model.recommend, user) for user in users]),
}
Path(sys.argv[2]).write_text(json.dumps(found))
