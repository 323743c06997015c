import random

import numpy as np
import pytest

from streamrec import Reader, replay
from streamrec.engine.engine import Engine
from streamrec.engine.signal_table import signal_table
from streamrec.engine.view import EngineView
from streamrec.errors import SettingsError
from streamrec.events.batch import DAY, HOUR, SECOND
from streamrec.models import blend
from streamrec.models.registry import MODELS
from streamrec.models.rows import NO_ITEMS
from streamrec.models.settings import ModelSettings
from streamrec.models.signals import SIGNALS
from streamrec.models.weights import STARTING_WEIGHTS
from streamrec.serving.status import status
from streamrec.store.namespace import ingest
from streamrec.store.writer import Writer
from tests.cases import START, assert_equals_reference, random_events
from tests.reference import Reference, batch_of


def walks(rng, count, step, begin=0):
    """Visitors who each walk a few places round a ring of items, one way."""
    events = []
    for visitor in range(begin, begin + count):
        first = rng.randrange(200)
        times = (START + visitor * HOUR + n * SECOND for n in range(6))
        events += [(f"u{visitor}", f"i{(first + step * n) % 200}", t) for n, t in enumerate(times)]
    return events


def fads(rng, count, begin=0):
    """Regulars who all take the few items of the day, whatever they had before."""
    return [
        (
            f"r{rng.randrange(2000)}",
            f"i{(n // 150 * 7 + rng.randrange(4)) % 200}",
            START + n * DAY // 150,
        )
        for n in range(begin, begin + count)
    ]


def share(weights, prefix):
    bases = {name: w for name, w in weights.items() if "." not in name and "boost" not in name}
    return sum(w for name, w in bases.items() if name.startswith(prefix)) / sum(bases.values())


def learn(engine, events):
    for start in range(0, len(events), 50):
        engine.apply(batch_of(events[start : start + 50]), samples=25)
    return engine.tuner.learned


def test_weights_follow_a_change_in_the_stream():
    rng, engine = random.Random(0), Engine(ModelSettings())
    learned = learn(engine, walks(rng, 500, step=1))
    assert share(learned.weights, "next") > share(STARTING_WEIGHTS, "next")
    assert (
        learned.accuracy["blend"] > 0.95 * learned.accuracy["next"] > learned.accuracy["trending"]
    )
    before = share(learned.weights, "trending")
    learned = learn(engine, fads(rng, 6000, begin=4000))
    assert share(learned.weights, "trending") > 2 * before
    assert learned.accuracy["blend"] > 1.5 * learned.accuracy["next"]


def test_ingest_learns_the_same_weights_whatever_the_order_of_rows(client, namespace):
    rng = random.Random(0)
    events = walks(rng, 600, step=1)
    learned = []
    for _ in range(2):
        ingest(client, namespace, {}, [batch_of(events)])
        learned.append(status(client, namespace))
        client.unlink(*client.scan_iter(f"{namespace}:*", count=5000))
        rng.shuffle(events)
    assert learned[0]["weights"] == pytest.approx(learned[1]["weights"], rel=0.02, abs=0.01)
    assert learned[0]["weights"] != STARTING_WEIGHTS
    assert learned[0]["accuracy"].keys() == MODELS.keys()
    assert learned[0]["accuracy"]["next"] > 0.6 > learned[0]["accuracy"]["popular"]


def test_a_writer_stores_what_it_learns_and_readers_follow(client, namespace):
    events, reader = walks(random.Random(0), 300, step=1), Reader(client, namespace)
    with Writer(client, namespace) as writer:
        writer.load()
        assert status(client, namespace)["weights"] == STARTING_WEIGHTS
        # The budget goes by processor time, which a test must not depend on.
        writer._budget.samples = lambda *_: 100
        for start in range(0, len(events), 100):
            writer.write(batch_of(events[start : start + 100]))
            reader.recommend("u1")
        writer.settle()
        stored = status(client, namespace)["weights"]
        assert stored != STARTING_WEIGHTS
        assert reader.recommend("u1") == Reader(client, namespace).recommend("u1")
        writer.load()
        assert writer.engine.tuner.learned.weights == stored


def test_pinned_weights_stay_and_accuracy_is_still_measured(client, namespace):
    events = walks(random.Random(0), 300, step=1)
    ingest(client, namespace, {"blend.weights.next": "1"}, [batch_of(events)])
    held, reader = status(client, namespace), Reader(client, namespace)
    assert held["weights"] == {"next": 1}
    assert held["accuracy"]["blend"] == pytest.approx(held["accuracy"]["next"], abs=0.01)
    assert reader.recommend("u5")[0].item == reader.recommend("u5", model="next")[0].item


@pytest.mark.parametrize("named", [{"blend.weights.nxt": 1}, {"blend.weights.next": -1}])
def test_wrong_weights_are_refused(client, namespace, named):
    with pytest.raises(SettingsError, match="blend"):
        ingest(client, namespace, named, [])


def test_blend_scores_at_chance_on_noise():
    rng, items = random.Random(0), 200
    rows = [
        (rng.randrange(1500), rng.randrange(items), 1e9 + n // 500 * 86400) for n in range(15000)
    ]
    frame = pytest.importorskip("pandas").DataFrame(rows, columns=["user", "item", "time"])
    hit_rate = replay(frame, ["blend"], refresh_every=100).models["blend"]["hit_rate@10"]
    assert hit_rate == pytest.approx(10 / (items - 9), abs=0.013)


def test_what_the_tuner_learns_from_adds_up_to_the_score():
    engine = Engine(ModelSettings())
    engine.apply(batch_of(random_events(random.Random(0))))
    engine.derived.settle_thresholds()
    view = EngineView(engine)
    visitor = view.visitor(engine.facts.users["u12"])
    items, table, situation = signal_table(view, visitor)
    signals, boosts = np.split(table, [len(SIGNALS)])
    weights, powers = view.weights().at(situation)
    scores = dict(zip(*blend.score(view, visitor, NO_ITEMS), strict=True))
    expected = [0 if item in visitor.history else scores[item] for item in items]
    assert weights @ signals * 2.718281828 ** (powers @ boosts) == pytest.approx(expected, rel=1e-4)


def test_a_catalogue_much_larger_than_the_rows_gives_the_same_scores(
    client, namespace, monkeypatch
):
    for module in ("rows", "blend"):
        monkeypatch.setattr(f"streamrec.models.{module}.is_dense", lambda size, entries: False)
    events = random_events(random.Random(0))
    with Writer(client, namespace, {"blend.weights": STARTING_WEIGHTS}) as writer:
        writer.ingest([batch_of(events)])
    assert_equals_reference(client, namespace, Reference(events, writer.engine.settings))


def test_scores_do_not_depend_on_how_large_the_catalogue_is():
    """Somewhere among these sizes the sum turns from an array of all items into a list."""
    engine = Engine(ModelSettings())
    engine.apply(batch_of(random_events(random.Random(0))))
    engine.derived.settle_thresholds()
    view, items = EngineView(engine), engine.facts.item_numbers
    visitor = view.visitor(engine.facts.users["u12"])
    expected = dict(zip(*blend.score(view, visitor, NO_ITEMS), strict=True))
    for view.size in range(items, 8000, len(visitor.decay) // 4):
        listed, values = blend.score(view, visitor, NO_ITEMS)
        held = listed < items
        assert dict(zip(listed[held], values[held], strict=True)) == pytest.approx(expected)
    assert len(listed) == items


def test_a_repeat_moves_its_item_to_the_front(client, namespace):
    events = [
        *walks(random.Random(0), 300, step=1),
        ("ana", "i10", START),
        ("ana", "i90", START + 1),
    ]
    reader = Reader(client, namespace)
    for more, expected in (([], "i91"), ([("ana", "i10", START + 2)], "i11")):
        ingest(client, namespace, {"next.decay": 0.3}, [batch_of(events + more)])
        assert reader.recommend("ana", model="next")[0].item == expected


@pytest.mark.parametrize("span", [6 * HOUR, 5 * 365 * DAY])
def test_trending_suits_hours_and_years(client, namespace, span):
    events = [
        (
            f"u{n}",
            "old" if n < 700 else f"filler{n % 9}" if n < 930 else "new",
            START + span * n // 1000,
        )
        for n in range(1000)
    ]
    ingest(client, namespace, {}, [batch_of(events)])
    reader = Reader(client, namespace)
    assert (reader.trending()[0].item, reader.recommend(model="popular")[0].item) == ("new", "old")


@pytest.mark.parametrize("shards", [1, 2])
@pytest.mark.parametrize("model", MODELS)
def test_parts_add_up_to_the_score(client, namespace, model, shards):
    events = random_events(random.Random(0))
    ingest(client, namespace, {"shards": shards}, [batch_of(events)])
    reader, reference = Reader(client, namespace), Reference(events, ModelSettings())
    for item, score, source in reader.recommend("u12", 5, model):
        explained = reader.explain("u12", item, model)
        assert source == model
        assert explained.score == pytest.approx(score, rel=1e-6)
        assert sum(part.score for part in explained.parts) == pytest.approx(score, rel=1e-6)
        for part in explained.parts:
            if part.because_of:
                assert part.because_of in reference.history["u12"]
                assert part.count == reference.shared(item, part.because_of)
                assert ("had both" in part.text) == (part.count > 0)
    assert reader.explain("u12", "no such item", model).parts == []
