"""The contract that every model's lists keep."""

import itertools
import random

import pytest

from streamrec import Reader
from streamrec.errors import EmptyNamespace, SettingsError
from streamrec.events.batch import DAY, Removal
from streamrec.models.registry import MODELS
from tests.cases import START
from tests.reference import batch_of
from tests.serving.shop import BASKETS, EVERYTHING, long_tail, names, sparse_events

USERS = ["u0", "u7", "u50", "u101", "nobody"]
ITEMS = sorted({item for _, item, _ in sparse_events()})


def same(listed, expected):
    scores = pytest.approx([r.score for r in expected])
    return names(listed) == names(expected) and [r.score for r in listed] == scores


def test_a_whole_list_has_each_unseen_item_once_best_first(market, model):
    for user in USERS:
        listed = market.reader.recommend(user, EVERYTHING, model)
        assert sorted(names(listed) + market.reader.history(user)) == ITEMS
        assert [r.score for r in listed] == sorted((r.score for r in listed), reverse=True)


def test_a_filtered_list_is_the_whole_list_filtered_and_then_cut(market, model):
    rng = random.Random(2)
    for user, _ in itertools.product(USERS, range(8)):
        candidates = rng.choice([None, rng.sample(ITEMS, 4), rng.sample(ITEMS, 80)])
        exclude, n, offset = rng.sample(ITEMS, rng.choice([0, 60])), *rng.choices([1, 5, 30], k=2)
        asked = {"model": model, "include_seen": rng.random() < 0.5}
        whole = market.reader.recommend(user, EVERYTHING, **asked)
        passing = [r for r in whole if r.item not in exclude and r.item in (candidates or ITEMS)]
        asked |= {"exclude": exclude, "candidates": candidates, "offset": offset - 1}
        assert same(market.reader.recommend(user, n, **asked), passing[offset - 1 :][:n])


@pytest.mark.parametrize("settings", [{}, {"pknn.c": 0}, {"pknn.c": 60, "pknn.k": 1}])
def test_pages_join_up_across_ties_and_the_fallback(empty_shop, model, settings):
    reader = empty_shop.ingest(sparse_events(), settings).reader
    for lookup, subject in (*((reader.recommend, u) for u in USERS), (reader.similar, "i90")):
        pages = [lookup(subject, 3, model, offset=at) for at in range(0, len(ITEMS) + 3, 3)]
        assert same(list(itertools.chain(*pages)), lookup(subject, EVERYTHING, model))
        assert pages[-1] == []


def test_include_seen_offers_her_own_items_again(shop, model):
    assert "tent" not in shop.listed("ana", model=model)
    assert len(shop.listed("ana", model=model, include_seen=True)) == 6


@pytest.mark.parametrize("model", [name for name in MODELS if not MODELS[name].own_rows])
def test_a_basket_is_scored_like_a_user_with_those_items(market, model):
    """Decay scores are stored for users alone, so a basket has none."""
    for user in USERS:
        basket = market.reader.history(user)[::-1]
        listed = market.reader.recommend(items=basket, model=model)
        assert same(listed, market.reader.recommend(user, model=model))


def test_items_that_kafka_has_not_delivered_count_as_her_newest(shop, model):
    early = shop.reader.recommend("eli", model=model, items=["stove", "kite", "stove", "unheard"])
    assert sorted(names(early)) == ["lamp", "mat", "tent"]
    if not MODELS[model].own_rows:
        assert same(early, shop.reader.recommend(items=["rope", "kite", "stove"], model=model))


def test_candidates_without_events_come_last_in_the_order_given(shop, model):
    asked = {"model": model, "candidates": ["new2", "mat", "new1", "tent", "mat", "new3", None]}
    assert shop.listed("ana", **asked) == ["mat", "new2", "new1", "new3"]
    assert shop.listed("ana", 2, offset=1, **asked) == ["new2", "new1"]
    assert shop.listed("ana", items=["new1"], exclude=["new3"], **asked) == ["mat", "new2"]
    shop.hide("new2")
    shop.file_under("fresh", "new3")
    assert shop.listed("ana", **asked) == ["mat", "new1", "new3"]
    assert shop.listed("ana", category="fresh", **asked) == ["new3"]
    assert shop.listed("ana", model=model, candidates=[]) == []


def test_similar_never_lists_the_item_itself(shop, model):
    similar = shop.reader.similar
    assert "tent" not in names(similar("tent", model=model, include_seen=True))
    assert names(similar("new", model=model, candidates=["new", "mat"])) == ["mat"]
    assert sorted(names(similar("kite", model=model, user="cy"))) == ["rope"]


def test_similar_items_are_those_that_go_together(shop):
    assert names(shop.reader.similar("kite", 1)) == ["rope"]


def test_trending_takes_filters_and_a_user(shop):
    trending = shop.reader.trending
    assert len(trending()) == 6
    assert sorted(names(trending(user="bo", exclude=["kite"]))) == ["mat", "rope"]
    assert trending(2, offset=1) == trending()[1:3]


def test_many_users_get_what_each_would(market, model):
    users = [f"u{n}" for n in range(120)] + ["u3", "nobody"]
    asked = {"n": 4, "model": model, "exclude": ["i0"], "offset": 1}
    expected = [market.reader.recommend(user, **asked) for user in users]
    assert market.reader.recommend_many(iter(users), **asked) == expected
    assert market.reader.recommend_many([]) == []


def test_export_has_every_user_once(market, model):
    exported = list(market.reader.export(3, model, exclude=iter(["i0"])))
    users = [user for user, _ in exported]
    assert sorted(users) == sorted({user for user, _, _ in sparse_events()})
    expected = market.reader.recommend_many(users, 3, model, exclude=["i0"])
    assert [listed for _, listed in exported] == expected


def test_export_is_streamed_and_outlasts_a_rebuild(empty_shop):
    events = long_tail(1_200)
    exported = empty_shop.ingest(events).reader.export(1)
    users = []
    sent = empty_shop.client.during(lambda: users.append(next(exported)[0]))
    assert sum(b":h:" in part for c in sent for part in c if isinstance(part, bytes)) < 100
    with empty_shop.writer() as writer:
        gone = [Removal(f"u{n}", None, START + DAY) for n in range(300)]
        writer.ingest([batch_of([], removals=gone)])
    users += [user for user, _ in exported]
    assert len(users) == len(set(users))
    assert set(users) >= {user for user, _, _ in events} - {removal.user for removal in gone}


def test_history_is_newest_first(shop):
    assert shop.reader.history("cy") == BASKETS["cy"].split()[::-1]
    shop.ingest([("cy", "stove", START + DAY)])
    assert shop.reader.history("cy", 2) == ["stove", "mat"]
    assert shop.reader.history("nobody") == []


def test_an_id_that_was_unknown_or_removed_is_looked_up_again(shop, model):
    assert "boat" not in shop.listed("eli", model=model, exclude=["boat", "lamp"])
    with shop.writer() as writer:
        writer.load()
        shop.listed("eli", model=model, exclude=["boat", "lamp"])
        writer.write(batch_of([], removals=[Removal(None, "lamp", START + DAY)]))
        assert "lamp" not in shop.listed("ana", model=model, exclude=["boat"])
        writer.write(batch_of([("bo", item, START + 2 * DAY) for item in ("boat", "lamp")]))
        assert {"boat", "lamp"} <= set(shop.listed("eli", model=model))
        assert not {"boat", "lamp"} & set(shop.listed("eli", model=model, exclude=["boat", "lamp"]))


def test_a_lone_id_is_not_taken_for_its_letters(shop):
    assert shop.listed("dee", candidates="stove") == ["stove"]
    assert shop.listed(items="tent", exclude="stove") == shop.listed(
        items=["tent"], exclude=["stove"]
    )


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"n": 0}, "n must be a whole number, 1 or more, not 0"),
        ({"n": "5"}, "n must be a whole number"),
        ({"offset": -1}, "offset must be a whole number, 0 or more"),
        ({"model": "best"}, "There is no model 'best'"),
    ],
)
def test_bad_arguments_are_named_before_redis_is_asked(empty_shop, asked, message):
    for lookup in (
        lambda **more: empty_shop.reader.recommend("ana", **more),
        empty_shop.reader.export,
    ):
        with pytest.raises(SettingsError, match=message):
            lookup(**asked)


def test_an_empty_namespace_says_so(empty_shop):
    with pytest.raises(EmptyNamespace):
        empty_shop.reader.trending()


def test_a_huge_n_or_offset_is_no_burden(shop, model):
    assert len(shop.listed("ana", 10**30, model=model)) == 4
    assert shop.listed("ana", offset=10**30, model=model) == []


def test_a_client_that_decodes_replies_will_do(shop):
    shop.file_under("é", "mat")
    with type(shop.client).from_url(shop.url, decode_responses=True) as client:
        listed = Reader(client, shop.namespace).recommend("nobody", category="é")
    assert names(listed) == ["mat"]
