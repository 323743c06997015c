"""implicit in memory: the speed of its item kNN, or the accuracy of its models when refitted."""

import json
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
from implicit.als import AlternatingLeastSquares
from implicit.nearest_neighbours import BM25Recommender, CosineRecommender
from scipy.sparse import csr_matrix

log = np.load(sys.argv[1])
users, items, scored = log["users"], log["items"], log["scored"].nonzero()[0]
shape = users.max() + 1, items.max() + 1
MODELS = {
    "BM25 kNN": partial(BM25Recommender, K=200),
    "cosine kNN": partial(CosineRecommender, K=200),
    "ALS": partial(AlternatingLeastSquares, factors=32, iterations=5, random_state=0),
}
# Logs of years would take a day to refit daily.
MOST_REFITS = 20


def matrix(end):
    return csr_matrix((np.ones(end), (users[:end], items[:end])), shape)


def seconds(work, *arguments, **options):
    began = time.perf_counter()
    work(*arguments, **options)
    return time.perf_counter() - began


def speed():
    whole, model = matrix(len(users)), MODELS["BM25 kNN"]()
    refit = np.median([seconds(model.fit, whole, show_progress=False) for _ in range(3)])
    sample = np.random.default_rng(0).choice(shape[0], 2000)
    reads = [seconds(model.recommend, user, whole[user]) for user in sample]
    everyone = np.arange(shape[0])
    batch = np.median([seconds(model.recommend, everyone, whole) for _ in range(3)])
    return {"refit": refit, "read": 1000 * np.median(reads), "batch": shape[0] / batch}


def accuracy():
    """Histories are current, as in streamrec's replay, and new users get the most popular."""
    days = log["seconds"][scored] // 86400
    parts = np.split(scored, np.flatnonzero(np.diff(days)) + 1)
    parts = parts if len(parts) <= MOST_REFITS else np.array_split(scored, MOST_REFITS)
    by_user = np.split(users.argsort(kind="stable"), np.bincount(users).cumsum())
    gains = {name: [] for name in MODELS}
    for part in parts:
        past = matrix(part[0])
        popular = np.asarray(past.sum(axis=0)).ravel().argsort()[::-1][:10]
        had = [items[by_user[users[at]][by_user[users[at]] < at]] for at in part]
        offsets = np.cumsum([0, *map(len, had)])
        histories = csr_matrix(
            (np.ones(offsets[-1]), np.concatenate(had), offsets), (len(part), shape[1])
        )
        for name, make in MODELS.items():
            model = make()
            model.fit(past, show_progress=False)
            lists = model.recommend(users[part], histories, recalculate_user=name == "ALS")[0]
            lists[np.diff(offsets) == 0] = popular
            gains[name] += ((lists == items[part, None]) @ (1 / np.log2(np.arange(2, 12)))).tolist()
    return {name: np.mean(found) for name, found in gains.items()}


Path(sys.argv[2]).write_text(json.dumps({"speed": speed, "accuracy": accuracy}[sys.argv[3]]()))
