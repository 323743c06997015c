"""Values that were worked out apart from this code."""

from datetime import datetime

import numpy as np
import pytest

from streamrec import Reader
from streamrec.engine.bounds import estimate, make_grid
from streamrec.models import pknn
from streamrec.models.settings import PknnSettings
from streamrec.store.namespace import ingest
from tests.reference import batch_of

CAMPING = """
ana tent 01-01, ana stove 01-03, ben tent 01-06, ben stove 01-10, ben lamp 01-31, cai stove 02-01,
ana map 02-10, cai boots 02-14, dee tent 03-01, dee lamp 03-02, dee map 03-31, eli tent 04-10,
eli stove 04-10, fay boots 04-10, fay tent 04-10, gus rope 04-20, cai map 04-30, ana tent 05-30,
ben rope 06-29, gus tent 07-19
"""
PKNN = {
    "ana": {"lamp": 0.251725, "boots": 0.240069, "rope": 0.206682},
    "ben": {"map": 0.297092, "boots": 0.194325},
    "cai": {"tent": 0.445312, "lamp": 0.200892, "rope": 0.152789},
    "dee": {"stove": 0.346216, "rope": 0.211676, "boots": 0.196735},
    "eli": {"map": 0.255636, "lamp": 0.206682, "rope": 0.206682, "boots": 0.194325},
    "fay": {"stove": 0.30471, "map": 0.250952, "lamp": 0.161444, "rope": 0.161444},
    "gus": {"stove": 0.30471, "lamp": 0.211676, "map": 0.206773, "boots": 0.148382},
}
TIMEPOP = {
    "ana": ("", {}),
    "ben": ("ana", {"map": 0.740818}),
    "cai": ("ana", {"tent": 0.606531}),
    "dee": ("ana ben", {"stove": 1.082637, "rope": 0.904837}),
    "eli": ("ana ben", {"rope": 0.904837, "map": 0.740818, "lamp": 0.522046}),
    "fay": (
        "ana ben cai dee",
        {"stove": 2.038634, "map": 1.988088, "lamp": 1.189023, "rope": 0.904837},
    ),
    "gus": (
        "ana ben dee eli fay",
        {"stove": 1.689168, "map": 1.317768, "lamp": 1.189023, "boots": 0.606531},
    ),
}


@pytest.fixture
def camping(client, namespace):
    events = [
        (user, item, int(datetime.fromisoformat(f"2024-{day}T00:00Z").timestamp()) * 10**6)
        for user, item, day in map(str.split, CAMPING.split(","))
    ]
    ingest(client, namespace, {"pknn.c": 0.5, "pknn.alpha": 0.3}, [batch_of(events)])
    return Reader(client, namespace)


def scores(reader, user, model):
    return {r.item: r.score for r in reader.recommend(user, model=model) if r.source == model}


def test_camping_scores(camping):
    for user, (precursors, timepop) in TIMEPOP.items():
        assert scores(camping, user, "pknn") == pytest.approx(PKNN[user], abs=1e-6)
        assert scores(camping, user, "timepop") == pytest.approx(timepop, abs=1e-6)
        assert sorted(camping.precursors(user)) == precursors.split()
    assert camping.cooccurrence("tent", "stove") == 3


@pytest.mark.parametrize(
    ("hits", "users", "y", "bound", "most_probable"),
    [
        (20, 100, 0.05, 0.118007, 0.134502),
        (20, 100, 0.3, 0.118007, 0.018025),
        (3, 10, 0.001, 0.065541, 0.132975),
    ],
)
def test_bound_and_influence(hits, users, y, bound, most_probable):
    odds = estimate(make_grid(PknnSettings(), users), hits, users - hits)
    assert odds / (1 + odds) == pytest.approx(bound, rel=1e-3)
    assert pknn.influence(hits, users - hits, y, 2.01, 20) == pytest.approx(most_probable, abs=1e-6)


@pytest.mark.parametrize(
    "settings",
    [PknnSettings(), PknnSettings(q=0.5, a=1, b1=1), PknnSettings(q=1e-9, a=1, b1=500)],
)
def test_estimates_stay_within_the_grids_error_and_ceiling(settings):
    from scipy.special import betaincinv

    grid = make_grid(settings, 200_000)
    hits, misses = (200_000 ** np.random.default_rng(0).random((2, 3000))).astype(int) - 1
    bounds = betaincinv(hits + settings.a, misses + settings.b1, settings.q)
    exact = bounds / (1 - bounds)
    estimates = [estimate(grid, *pair) for pair in zip(hits.tolist(), misses.tolist(), strict=True)]
    assert estimates == pytest.approx(exact, rel=grid.error)
    assert (exact * (misses + settings.b1) <= grid.ceiling[hits]).all()


def test_pknn_keeps_its_order_where_scores_round_to_one(client, namespace):
    hers = [f"i{n}" for n in range(400)]
    events = [("ana", item, 0) for item in hers] + [(f"x{n}", "other", 0) for n in range(300)]
    for fan in range(30):
        events += [(f"u{fan}", item, 0) for item in hers]
        events += [(f"u{fan}", f"top{n}", 0) for n in range(6) if fan >= 2 * n]
    ingest(client, namespace, {"pknn.k": 500}, [batch_of(events)])
    listed = Reader(client, namespace).recommend("ana", 6, "pknn")
    assert [(r.item, r.score) for r in listed] == [(f"top{n}", 1.0) for n in range(6)]
