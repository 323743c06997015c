import random
from collections import Counter

import pytest

from streamrec import StreamrecError, evaluate
from streamrec.evaluation.data import load
from streamrec.evaluation.splits import Split
from streamrec.events.settings import InputSettings
from tests.cases import random_events
from tests.evaluation.support import frame_of, names_of

NO_CAPS = {"max_history": 0, "max_precursors": 0}


def parts_of(events, *split, **options):
    (data,) = load([frame_of(events)], InputSettings())
    train, test, _ = Split(*split, **options).of(data)
    return names_of(train), names_of(test)


def items_by_user(events):
    return Counter(user for user, _ in {event[:2] for event in events})


@pytest.mark.parametrize("kind", ["random", "leave-one-out", "leave-last-out"])
def test_a_holdout_takes_whole_pairs_whatever_the_order_of_rows(kind):
    events = random_events(random.Random(0))
    train, test = parts_of(events, kind)
    assert (train, test) == parts_of(events[::-1], kind)
    assert sorted(train + test) == sorted(set(events))
    assert not {event[:2] for event in train} & {event[:2] for event in test}
    for user, count in items_by_user(events).items():
        assert items_by_user(test)[user] == (round(count / 5) if kind == "random" else count > 1)
    assert (parts_of(events, kind, seed=1)[1] == test) == (kind == "leave-last-out")


def test_leave_last_out_takes_her_newest_item():
    events = [("ana", "tent", 1), ("ana", "kite", 2), ("ana", "tent", 3)]
    assert parts_of(events, "leave-last-out")[1] == [("ana", "kite", 2)]


@pytest.mark.parametrize("seed", range(3))
def test_the_chosen_moment_has_the_most_users_with_15_before_and_5_after(seed):
    events = random_events(random.Random(seed), count=700, items=200)

    def tested_at(moment):
        before = items_by_user([event for event in events if event[2] < moment])
        return {u for u, count in items_by_user(events).items() if 15 <= before[u] <= count - 5}

    train, test = parts_of(events, "time")
    moment = min(event[2] for event in test)
    assert set(train) == {event for event in events if event[2] < moment}
    assert set(items_by_user(test)) == tested_at(moment)
    assert len(tested_at(moment)) == max(len(tested_at(event[2])) for event in events[::3])


def test_a_given_moment_tests_everyone_after_it(frame):
    found = evaluate(frame, "popular", at="2023-11-20").as_json()
    assert found["events"] == (frame.time < "2023-11-20").sum()
    assert found["scored"] == (frame.time >= "2023-11-20").sum()
    assert found["new_user_share"] > 0
    assert found["unknown_item_share"] > 0


def test_timepop_keeps_as_many_scores_as_the_list_needs(frame):
    result = evaluate(frame, ["timepop", "timepop:keep=1"])
    assert result.listed("timepop") == result.listed("timepop:keep=1")


def test_reused_counts_give_the_lists_of_a_fresh_engine(frame):
    models = ["pknn", "pknn:k=3,q=0.2", "pknn:max_history=4", "timepop:beta=1", "pknn:c=3"]
    together = evaluate(frame, models)
    for model in models:
        assert together.listed(model) == evaluate(frame, model).listed(model)
    assert len({str(together.listed(model)) for model in models}) == len(models)


@pytest.mark.parametrize(
    ("name", "timepop", "popular"),
    [("ml1m", (0.193, 0.198), (0.181, 0.185)), ("toys", (0.0066, 0.0074), (0, 0.002))],
)
def test_timepops_published_figures(shared, name, timepop, popular):
    train, test = (shared / f"data/timepop-splits/{name}-{part}.tsv" for part in ("train", "test"))
    protocol = {"relevant_from": 4, "graded": True, "settings": NO_CAPS}
    models = evaluate(None, ["timepop", "popular"], train=train, test=test, **protocol).models
    assert timepop[0] <= models["timepop"]["ndcg@10"] <= timepop[1]
    assert popular[0] <= models["popular"]["ndcg@10"] <= popular[1]


def test_pknn_reaches_its_figure_on_movielens(shared):
    result = evaluate(shared / "data/ml-1m/ratings.dat", "pknn", n=50, settings=NO_CAPS)
    assert result.models["pknn"]["ndcg@50"] >= 0.385


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"split": "sideways"}, "no split"),
        ({"holdout": 1}, "between 0 and 1"),
        ({"split": "time"}, "name the moment with --at"),
        ({"at": "2001-01-01"}, "does not split the log"),
        ({"at": "whenever"}, "Cannot split at"),
        ({"split": "random", "at": "2023-12-01"}, "for the time split"),
        ({"relevant_from": 6}, "lower --relevant-from"),
        ({"train": "other.csv"}, "either a LOG"),
    ],
)
def test_bad_arguments_are_named(frame, options, message):
    with pytest.raises(StreamrecError, match=message):
        evaluate(frame, "popular", **options)


def test_a_threshold_without_ratings_is_refused(frame):
    with pytest.raises(StreamrecError, match="need ratings"):
        evaluate(frame.drop(columns="rating"), "popular", relevant_from=4)
