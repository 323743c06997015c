"""Faults that the users of other recommenders report, one test for each."""

import random
import tracemalloc
import uuid

import pytest

from streamrec.events.batch import DAY, SECOND
from streamrec.events.entries import CatalogueChange
from streamrec.events.logs import read_logs
from streamrec.events.settings import InputSettings
from streamrec.models.registry import FALLBACK, MODELS
from streamrec.serving.status import status
from streamrec.settings import Settings, override
from tests.cases import START, assert_equals_reference, random_events
from tests.reference import Reference, batch_of
from tests.serving.shop import BASKETS, EVERYTHING, Shop, camping, long_tail, names
from tests.stream.support import START as START_SECONDS
from tests.stream.support import consume, event, send


def ingest_text(shop, path, text, **mapping):
    path.write_text(text)
    with shop.writer() as writer:
        writer.ingest(read_logs([path], InputSettings(**mapping)))


def all_lists(shop):
    return {model: dict(shop.reader.export(model=model)) for model in MODELS}


def stored_bytes(shop):
    with shop.client.pipeline(transaction=False) as pipeline:
        for key in shop.client.scan_iter(f"{shop.namespace}:*", count=10_000):
            pipeline.memory_usage(key)
        return sum(pipeline.execute())


def size_of(command):
    return sum(len(part) if isinstance(part, bytes | str) else 8 for part in command)


def crowd(users, first=0):
    """Five events each on 2,000 items. One in ten has the hit."""
    rng = random.Random(first)
    items = [f"i{n}" for n in range(2_000)]
    return [
        (f"u{n}", item, START + n * SECOND)
        for n in range(first, first + users)
        for item in rng.sample(items, 5) + ["hit"] * (n % 10 == 0)
    ]


def test_01_an_item_is_gone_once_the_user_has_acted_on_it(shop, model):
    with shop.writer() as writer:
        writer.load()
        (best,) = shop.listed("dee", 1, model=model)
        writer.write(batch_of([("dee", best, START + DAY)]))
        assert not writer.settled
        assert best not in shop.listed("dee", model=model)


def test_02_the_fallback_leaves_out_what_she_has_seen(empty_shop, model):
    shop = empty_shop.ingest(long_tail(5), {"pknn.c": 0})
    listed = shop.reader.recommend("fan11", 5, model)
    assert sorted(names(listed)) == [f"i{n}" for n in range(5)]
    assert names(shop.reader.recommend("nobody", 1, model, items=["i0", "hit0"])) != ["hit0"]


def test_03_every_counted_type_marks_an_item_as_seen(shop, model, tmp_path):
    rows = zip(("stove", "lamp", "mat", "kite"), ("view", "cart", "Purchase", "ping"), strict=True)
    text = "".join(f"dee,{item},2023-11-16,{kind}\n" for item, kind in rows)
    counted = "view", "cart", "purchase"
    ingest_text(shop, tmp_path / "log.csv", "user,item,time,event\n" + text, events=counted)
    assert sorted(shop.listed("dee", model=model)) == ["kite", "rope"]


def test_04_a_filtered_list_has_exactly_n_items(empty_shop, model):
    shop = empty_shop.ingest(long_tail(60))
    best = shop.listed("fan3", model=model)
    shop.file_under("all", *best[:50])
    shop.hide(*best[:15])
    asked = {"exclude": best[15:30], "candidates": best[5:], "category": "all", "model": model}
    for n in (1, 10, 20, 21):
        assert shop.listed("fan3", n, **asked) == best[30:50][:n]


def test_05_a_user_who_has_seen_everything_gets_an_empty_list(shop, model):
    shop.ingest([("cy", item, START) for item in ("kite", "rope")])
    lists = shop.reader.recommend_many(["dee", "cy", "ana"], 2, model)
    assert list(map(len, lists)) == [2, 0, 2]
    assert dict(shop.reader.export(model=model))["cy"] == []


def test_06_page_two_does_not_repeat_page_one(empty_shop, model):
    shop = empty_shop.ingest(long_tail(30))
    pages = [shop.listed("fan3", 10, model=model, offset=offset) for offset in (0, 10, 20)]
    assert len({item for page in pages for item in page}) == 30


def test_07_each_item_says_what_chose_it(shop, model):
    personal = shop.reader.recommend("dee", EVERYTHING, model)
    assert personal[0].source == model
    assert all(r.source == FALLBACK for r in personal if r.score == 0)
    strangers = {r.source for r in shop.reader.recommend("nobody", model=model)}
    assert strangers == {MODELS[model].without_history or FALLBACK}


def test_08_uuids_numbers_and_text_mix(empty_shop, model, tmp_path):
    shop, user, item = empty_shop, uuid.UUID(int=1 << 100), uuid.UUID(int=2 << 100)
    pairs = (f'"{user}"', 7), (7, f'"{item}"'), ('"7"', '"007"'), ('"ana"', '"7"')
    lines = (f'{{"user": {u}, "item": {i}, "time": "2023-11-16"}}\n' for u, i in pairs)
    ingest_text(shop, tmp_path / "log.jsonl", "".join(lines))
    assert shop.listed(7, model=model) == shop.listed("7", model=model) == ["7"]
    assert shop.listed(user, model=model, exclude=[item]) == ["007"]
    assert shop.listed(model=model, exclude=[7, "007"]) == [str(item)]


@pytest.mark.parametrize("unknown", ["nobody", "", None, -1, "x" * 1000, "\0", "\ud800", "{*}"])
def test_09_an_unknown_user_or_item_gets_the_fallback(shop, unknown):
    reader = shop.reader
    for model in MODELS:
        assert len(reader.recommend(unknown, 3, model, items=[unknown], exclude=[unknown])) == 3
        assert len(reader.similar(unknown, 3, model)) == 3
        assert list(map(len, reader.recommend_many([unknown, "ana"], 3, model))) == [3, 3]
    assert (reader.history(unknown), reader.catalogue([unknown])) == ([], {})


def test_10_no_cache_serves_a_hidden_or_moved_item(shop, model):
    reader = shop.reader

    def everywhere(**asked):
        lists = [reader.recommend(user, model=model, **asked) for user in ("dee", "nobody")]
        lists += reader.similar("tent", model=model, **asked), reader.trending(**asked)
        return {"stove" in names(listed) for listed in lists}

    shop.file_under("kitchen", "stove")
    assert everywhere() == everywhere(category="kitchen") == {True}
    assert everywhere(category="sale") == {False}
    shop.file_under("sale", "stove")
    assert (everywhere(category="kitchen"), everywhere(category="sale")) == ({False}, {True})
    shop.hide("stove")
    assert (
        everywhere() == everywhere(category="sale") == everywhere(candidates=["stove"]) == {False}
    )
    shop.hide("stove", hidden=False)
    assert everywhere() == everywhere(category="sale") == {True}


def test_11_events_out_of_order_across_partitions_all_count(empty_shop, kafka, topic):
    shop, rng = empty_shop, random.Random(4)
    events = random_events(rng, 200)
    messages = [event(user, item, time // SECOND - START_SECONDS) for user, item, time in events]
    where = {"kafka": kafka, "topic": topic, "redis": shop.url, "namespace": shop.namespace}
    settings = override(Settings(), where)
    # Random keys scatter each user's events over the partitions.
    send(settings, [message._replace(key=rng.randbytes(4)) for message in messages], partitions=4)
    assert consume(settings).rejected == 0
    assert_equals_reference(shop.client, shop.namespace, Reference(events, settings))


def test_12_an_event_from_the_future_moves_no_score(shop, tmp_path):
    before = all_lists(shop)
    text = f"user,item,time\nzed,tent,2099-01-01T00:00:00Z\nana,tent,{START // SECOND}\n"
    ingest_text(shop, tmp_path / "log.csv", text)
    assert status(shop.client, shop.namespace)["rejected"] == 1
    assert all_lists(shop) == before


def test_13_an_event_sent_twice_counts_once(shop):
    before = all_lists(shop)
    with shop.writer() as writer:
        writer.load()
        writer.write(batch_of(camping() * 2))
        writer.settle()
    assert shop.reader.cooccurrence("tent", "stove") == sum("stove" in b for b in BASKETS.values())
    assert status(shop.client, shop.namespace)["events"] == len(camping())
    assert all_lists(shop) == before


@pytest.fixture(scope="module")
def sizes(redis_url):
    """Shops of 2,000 and 20,000 users, each with the commands that filled it."""
    shops = [Shop(redis_url, f"test-{uuid.uuid4().hex[:12]}") for _ in range(2)]
    for shop, users in zip(shops, (2_000, 20_000), strict=True):
        shop.filling = list(shop.ingest(crowd(users)).client.sent)
    yield shops
    for shop in shops:
        with shop.client as client:
            client.unlink(*client.scan_iter(f"{shop.namespace}:*", count=10_000))


def test_14_redis_grows_by_a_few_kilobytes_a_user(sizes):
    small, large = map(stored_bytes, sizes)
    assert large < 20_000 * 3_000
    assert large < 12 * small


def test_15_long_writes_reach_redis_in_short_commands(sizes):
    _, shop = sizes
    entries = [CatalogueChange(f"i{n}", "x" * 100, ["a", "b"]) for n in range(20_000)]
    cataloguing = shop.client.during(lambda: shop.change(*entries))
    for commands, most_bytes in ((shop.filling, 8_000_000), (cataloguing, 500_000)):
        assert sum(map(size_of, commands)) > 2 * most_bytes
        assert max(map(size_of, commands)) < most_bytes
        assert max(map(len, commands)) < 50_000


def test_16_the_work_for_one_event_does_not_grow_with_the_users(sizes):
    def work(shop):
        """The median bytes sent to Redis and allocated, for an event on the most popular item."""
        costs = []
        with shop.writer() as writer:
            writer.load()
            for n in range(1, 8):
                batch = batch_of([(f"u{n}", "hit", START + DAY + n)])
                tracemalloc.start()
                sent = shop.client.during(lambda batch=batch: writer.write(batch))
                costs.append((sum(map(size_of, sent)), tracemalloc.get_traced_memory()[1]))
                tracemalloc.stop()
        return [sorted(column)[3] for column in zip(*costs, strict=True)]

    for small, large in zip(*map(work, sizes), strict=True):
        assert large < 1.5 * small
