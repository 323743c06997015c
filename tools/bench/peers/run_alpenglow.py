"""Alpenglow's online experiments, on the given events in the given order."""

import json
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from alpenglow import experiments

log = np.load(sys.argv[1])
scored, count = log["scored"], len(log["users"])
# Its neighbours follow the clock. On one that counts events, and stands still until scoring
# starts, they are refreshed 40 times over the scored part and never in vain.
start = scored.argmax() - 1
period = (count - start) // 40 + 1
places = np.arange(count)
ticks = np.where(places < start, 0, places - start + period)
neighbours = {"gamma_threshold": 0.01, "num_of_neighbors": 50, "compute_similarity_period": period}
MODELS = {
    "7-day popularity": (experiments.PopularityTimeframeExperiment, {"tau": 7 * 86400}),
    "transitions": (experiments.TransitionProbabilityExperiment, {}),
    "neighbours, forward": (experiments.NearestNeighborExperiment, neighbours),
    "neighbours, both ways": (
        experiments.NearestNeighborExperiment,
        {**neighbours, "direction": "both"},
    ),
}

found = {}
for name in sys.argv[3:] or MODELS:
    experiment, options = MODELS[name]
    clock = ticks if name.startswith("neighbours") else log["seconds"]
    columns = {"time": clock, "user": log["users"], "item": log["items"], "eval": scored * 1}
    began = time.perf_counter()
    ranks = experiment(top_k=10, seed=1, **options).run(
        pd.DataFrame(columns), exclude_known=True, shuffle_same_time=False, verbose=False
    )["rank"]
    assert len(ranks) == scored.sum()
    gains = (1 / np.log2(ranks + 1)).fillna(0)
    found[name] = {"ndcg": gains.mean(), "seconds": time.perf_counter() - began}
Path(sys.argv[2]).write_text(json.dumps(found))
