import os
import random

import numpy as np
import pandas as pd
import polars as pl
import pytest

from streamrec import Reader, StreamrecError, replay
from streamrec.evaluation.baselines import BASELINES
from streamrec.events.batch import DAY, SECOND
from streamrec.models.registry import MODELS
from streamrec.models.settings import ModelSettings
from streamrec.models.signals import SIGNALS
from streamrec.settings import override
from streamrec.store.writer import Writer
from tests.cases import START, random_events, random_settings
from tests.evaluation.support import frame_of, names_of
from tests.reference import Reference, batch_of, best

# Blend has the same lists only for given weights.
WEIGHTS = {"blend.weights": {name: 1 + at for at, name in enumerate(SIGNALS)}}


@pytest.mark.parametrize(("seed", "retain"), [(0, ""), (1, ""), (2, "15d")])
def test_lists_equal_the_readers_at_the_same_settled_point(client, namespace, seed, retain):
    rng = random.Random(seed)
    settings = random_settings(rng, caps=seed > 0) | {"retain": retain} | WEIGHTS
    log = frame_of(random_events(rng, count=200))
    result = replay(log, list(MODELS), refresh_every=1, settings=settings)
    events, reader, written = names_of(result.data), Reader(client, namespace), 0
    listed = {model: result.listed(model) for model in MODELS}
    assert len(result.scored) > 10
    with Writer(client, namespace, settings) as writer:
        writer.load()
        for case, place in enumerate(result.scored):
            writer.write(batch_of(events[written:place]))
            writer.settle()
            written = place
            for model in MODELS:
                user, items = listed[model][case]
                assert items == [r.item for r in reader.recommend(user, 10, model)], (model, place)


def test_between_refreshes_only_her_own_history_moves():
    events = random_events(random.Random(3), count=400, users=30, items=60)
    result = replay(frame_of(events), "pknn", refresh_every=30, n=3, settings={"pknn.k": 8})
    events, settings = names_of(result.data), override(ModelSettings(), {"pknn.k": 8})
    moved = 0
    for place, (user, items) in zip(result.scored, result.listed("pknn"), strict=True):
        frozen = Reference(events[: place - (place - result.scored[0]) % 30], settings)
        current = Reference(events[:place], settings)
        if user in current.history:
            moved += current.history[user] != frozen.history.get(user)
            frozen.history[user], frozen.window[user] = current.history[user], current.window[user]
            assert items == list(best(frozen.pknn(user), 3))
    assert moved > 10


def test_timepop_follows_a_user_who_came_after_the_refresh():
    rows = [("ana", "tent"), ("ana", "stove"), ("bo", "kite"), ("cy", "kite")]
    rows += [("dee", "tent"), ("dee", "stove")]
    log = frame_of([(*row, START + at * SECOND) for at, row in enumerate(rows)])
    result = replay(log, "timepop", score_last=0.34, refresh_every=100, n=1)
    assert result.listed("timepop") == [("dee", ["kite"]), ("dee", ["stove"])]


@pytest.mark.parametrize("step", [60 * SECOND, DAY], ids=["minutes", "whole days"])
def test_every_model_scores_at_chance_on_noise(step):
    rng = np.random.default_rng(5)
    # Visits come in bursts and list their items in rising order, which tempts a leak through ties.
    events = [
        (f"u{user}", f"i{item:02}", START + (when * 60 * SECOND) // step * step)
        for user, when in enumerate(rng.integers(4 * 24 * 60, size=700).tolist())
        for item in np.sort(rng.permutation(60)[:8])
    ]
    models = [*MODELS, *BASELINES]
    result = replay(frame_of(events), models, score_last=0.5, refresh_every=50, refit_every=1500)
    chance = np.mean(10 / (60 - result.history_lengths))
    error = np.sqrt(chance * (1 - chance) / len(result.scored))
    for model in models:
        assert abs(result.models[model]["hit_rate@10"] - chance) < 3.5 * error, model


def test_repeats_are_learned_but_not_scored_and_strangers_are_counted():
    rows = [("ana", "tent"), ("bo", "tent"), ("bo", "stove"), ("ana", "tent")]
    rows += [("ana", "stove"), ("cy", "tent"), ("cy", "kite"), ("cy", "kite")]
    log = frame_of([(*row, START + at * SECOND) for at, row in enumerate(rows)])
    result = replay(log, "pknn", score_last=5 / 8)
    found, events = result.as_json(), pd.DataFrame(result.events())
    assert events[events.scored].item.tolist() == ["stove", "tent", "kite"]
    assert result.ranks("pknn")[[0, 2]].tolist() == [1, 0]
    assert (found["new_user_share"], found["unknown_item_share"]) == (1 / 3, 1 / 3)
    assert [(part["length"], part["cases"]) for part in found["by_history_length"]] == [
        ("0", 1),
        ("1", 2),
    ]


def test_a_nightly_refresh_knows_nothing_of_today():
    midnight = START // DAY * DAY
    events = [(f"u{n}", "old", midnight - DAY + n * SECOND) for n in range(2)]
    events += [(f"v{n}", "new", midnight + n * SECOND) for n in range(8)]
    found = replay(frame_of(events), "popular", refresh_every=[1, "1d"], n=1).as_json()
    by_interval = {p["refresh_every"]: p["models"]["popular"]["ndcg@1"] for p in found["staleness"]}
    assert by_interval == {1: 1, "1d": 0}
    assert found["models"]["popular"]["ndcg@1"] == 1


def test_no_result_depends_on_row_order_duplicates_frame_type_or_jobs(frame, log):
    models = [*MODELS, "itemknn", "ials"]
    shuffled = pd.concat([frame, frame[:50]]).sample(frac=1, random_state=0)
    expected = replay(log, models, refresh_every=50, refit_every=500, jobs=1)
    for source, jobs in ((shuffled, 1), (pl.read_csv(log), 3)):
        result = replay(source, models, refresh_every=50, refit_every=500, jobs=jobs)
        assert all(result.listed(model) == expected.listed(model) for model in models)


def test_blend_learns_the_same_weights_whatever_the_number_of_jobs():
    """With few neighbours, rows depend on thresholds, which a job finds only for its own turns."""
    log = frame_of(random_events(random.Random(0), count=6000, users=600, items=120, days=400))
    one, three = (
        replay(log, "blend", refresh_every=40, settings={"pknn.k": 5}, jobs=jobs) for jobs in (1, 3)
    )
    assert one.listed("blend") == three.listed("blend")


def test_jobs_do_not_wait_for_weights_from_a_process_that_has_died(frame, monkeypatch):
    monkeypatch.setattr("streamrec.engine.tuner.Tuner.observe", lambda *_: os._exit(9))
    with pytest.raises(StreamrecError, match="ended with status 9"):
        replay(frame, "blend", refresh_every=50, jobs=2)


@pytest.mark.parametrize("share_kept", [1, 0.8])
def test_ids_that_were_numbered_user_by_user_do_not_leak(share_kept):
    rng, notes = np.random.default_rng(0), []
    items = pd.factorize(rng.integers(3000, size=6000))[0]
    times = 1e9 + rng.integers(10**7, size=6000)
    log = pd.DataFrame({"user": np.arange(6000) // 8, "item": items, "time": times})
    log = log.sort_values("time")[: int(share_kept * len(log))]
    result = replay(log, "blend", refresh_every=100, notify=notes.append)
    assert result.models["blend"]["hit_rate@10"] < 0.015
    assert ["siblings" in note for note in notes] == [True]


def test_ids_of_product_families_count():
    rng, notes = np.random.default_rng(0), []
    items = rng.integers(500, size=1000).repeat(3) * 8 + rng.integers(8, size=3000)
    times = 1e9 + rng.integers(10**7, size=3000)
    log = pd.DataFrame({"user": np.arange(3000) // 3, "item": items, "time": times})
    found = replay(log, ["blend", "pknn"], refresh_every=100, notify=notes.append).models
    assert found["blend"]["hit_rate@10"] > 1.8 * found["pknn"]["hit_rate@10"]
    assert notes == []


def test_a_model_with_options_equals_one_with_those_settings(frame):
    both = replay(frame, ["pknn", "pknn:k=2"], refresh_every=100)
    alone = replay(frame, "pknn", refresh_every=100, settings={"pknn.k": 2})
    assert both.listed("pknn:k=2") == alone.listed("pknn") != both.listed("pknn")


@pytest.mark.parametrize("rows", [1, 2, 5])
def test_a_tiny_log_can_be_scored_from_its_first_event(frame, rows, tmp_path):
    result = replay(frame[:rows], [*MODELS, *BASELINES], score_last=1)
    result.write_report(tmp_path / "report.html")
    assert all(row["ndcg@10"] == 0 for row in result.models.values())


def test_events_that_were_taken_back_are_left_out():
    rows = [("ana", "tent", 1, "buy"), ("ana", "tent", 2, "refund"), ("bo", "kite", 3, "buy")]
    log = pd.DataFrame(rows, columns=["user", "item", "time", "type"])
    result = replay(log, "popular", settings={"input.removals": ["refund"]})
    assert result.events()["item"] == ["kite"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"models": "nope"}, "no model 'nope'"),
        ({"models": "pknn-sum"}, "use it with evaluate"),
        ({"models": "pknn:k"}, "NAME=VALUE"),
        ({"models": "pknn:k=0"}, "pknn.k"),
        ({"models": "itemknn:size=3"}, "no option 'size'"),
        ({"models": "itemknn:k=many"}, "for k"),
        ({"models": "no.such.Model"}, "PYTHONPATH"),
        ({"models": [object()]}, "is no model"),
        ({"refresh_every": 0}, "no interval"),
        ({"refit_every": "soon"}, "no interval"),
        ({"score_last": 20}, "at most 1"),
        ({"n": 0}, "cut-off"),
    ],
)
def test_bad_arguments_are_named(frame, options, message):
    with pytest.raises(StreamrecError, match=message):
        replay(frame, **options)
