"""Seeded logs and settings, and the comparison of a namespace with brute force."""

import itertools

import pytest

from streamrec import Reader
from streamrec.events.batch import DAY
from streamrec.models.weights import STARTING_WEIGHTS
from streamrec.store.verify import verify

START = 1_700_000_000_000_000
SCORED_MODELS = ("pknn", "timepop", "popular", "recent", "next", "trending")


def random_events(rng, count=300, users=25, items=30, days=40):
    """Skewed, with repeats and many equal times."""
    return [
        (
            f"u{int(users * rng.random() ** 2)}",
            f"i{int(items * rng.random() ** 2)}",
            START + rng.randrange(days) * DAY,
        )
        for _ in range(count)
    ]


def random_settings(rng, caps):
    return {
        "max_history": rng.choice([3, 8]) if caps else 0,
        "max_precursors": rng.choice([1, 4]) if caps else 0,
        "pknn.k": rng.choice([1, 4, 200]),
        "pknn.c": rng.choice([0, 0.5, 1, 3]),
        "pknn.alpha": rng.choice([0, 0.3, 1]),
        "timepop.tau": rng.choice([0, 0, 2]),
        "timepop.beta": rng.choice([0.005, 0.1]),
        "next.steps": rng.choice([2, 20]),
        "next.max_users": rng.choice([3, 0]) if caps else 0,
        "trending.time_constant": rng.choice(["4d", "60d"]),
        "blend.weights": STARTING_WEIGHTS if rng.random() < 0.7 else {"next": 1, "popular": 0.1},
        "next.keep": rng.choice([3, 200]),
    }


def in_random_batches(rng, events):
    """Shuffled, with some sent twice."""
    events = events + rng.sample(events, len(events) // 5)
    rng.shuffle(events)
    while events:
        size = rng.choice([1, 3, 20, 100])
        yield events[:size]
        events = events[size:]


def assert_facts_equal(reader, reference):
    for item, other in itertools.combinations_with_replacement(reference.items[:8], 2):
        assert reader.cooccurrence(item, other) == reference.shared(item, other)
    for user in reference.users[:8]:
        assert set(reader.precursors(user)) == reference.precursors(user)


def assert_equals_reference(client, namespace, reference, reader=None, users=None):
    reader = reader or Reader(client, namespace)
    assert_facts_equal(reader, reference)
    models = (*SCORED_MODELS, "blend") if reference.settings.blend.weights else SCORED_MODELS
    for user, model in itertools.product(users or reference.users, models):
        listed = reader.recommend(user, n=len(reference.items) + 1, model=model)
        scores = {r.item: r.score for r in listed if r.source == model and r.score > 1e-12}
        expected = {i: s for i, s in getattr(reference, model)(user).items() if s > 1e-12}
        assert scores == pytest.approx(expected, rel=1e-4), (user, model)
        unseen = set(reference.items) - set(reference.history[user])
        assert sorted(r.item for r in listed) == sorted(unseen)
    verdict = verify(client, namespace)
    assert verdict.settled
    assert verdict.differences == {}
