"""What a writer carries from one start, or one generation, to the next."""

from streamrec import Reader
from streamrec.events.batch import DAY
from streamrec.store import codec, generation
from streamrec.store.backup import back_up, restore
from streamrec.store.head import read_positions
from streamrec.store.keys import Keys
from streamrec.store.namespace import ingest
from streamrec.store.verify import verify
from streamrec.store.writer import Writer
from tests.cases import START
from tests.reference import batch_of
from tests.store.support import EVENTS, SETTINGS, assert_holds, forget


def test_a_longer_retain_lets_older_events_in_again(client, namespace):
    ingest(client, namespace, SETTINGS | {"retain": "1d"}, [batch_of(EVENTS)])
    backup = back_up(client, namespace)
    ingest(client, namespace, {"retain": "1y"}, [batch_of(EVENTS)])
    assert_holds(client, namespace, EVENTS)
    for restored, named in (({"retain": "1y"}, {}), ({}, {"retain": "1y"})):
        restore(client, namespace, backup, restored, replacing=True)
        with Writer(client, namespace, named) as writer:
            writer.load()
            writer.write(batch_of(EVENTS))
            assert writer.head.events == len(set(EVENTS))


def test_positions_outlive_a_rebuild_that_the_first_batch_sets_off(client, namespace, monkeypatch):
    monkeypatch.setattr(generation, "_TRACES_TOLERATED", 0)
    visits = [(f"u{day}", "tent", START + day * DAY) for day in range(9)]
    with Writer(client, namespace, {"retain": "1d"}) as writer:
        writer.load()
        former = writer.head.generation
        writer.write(batch_of(visits), {"offset": 9})
        assert writer.head.generation != former
    assert read_positions(client, Keys(namespace)) == {"offset": 9}


def test_a_clean_up_keeps_decay_scores_without_waiting_for_a_sweep(client, namespace, monkeypatch):
    monkeypatch.setattr(generation, "_TRACES_TOLERATED", 0)
    old = [(f"u{n}", f"old{n}", START) for n in range(20)]
    had = [("ben", "tent"), ("ben", "stove"), ("ana", "tent")]
    kept = [(*pair, START + DAY + n) for n, pair in enumerate(had)]
    newest, reader = ("cy", "lamp", START + 3 * DAY), Reader(client, namespace)
    with Writer(client, namespace, {"retain": "2d"}) as writer:
        writer.ingest([batch_of(old + kept)])
        former, before = writer.head.generation, reader.recommend("ana", 1, "timepop")
        writer.write(batch_of([newest]))
        assert writer.head.generation != former
        assert writer.head.stale_since.keys() == {"decay"}
        assert reader.recommend("ana", 1, "timepop") == before
        assert (before[0].item, before[0].source) == ("stove", "timepop")
        writer.settle()
    assert_holds(client, namespace, [*kept, newest], reader)


def test_items_that_left_every_window_just_before_a_crash_are_recounted(client, namespace):
    crawl = [("bot", f"i{n}", START + n) for n in range(codec.PAGE_SIZE + 5)]
    with Writer(client, namespace, {"max_history": 5}) as writer:
        writer.ingest([batch_of(crawl[:-5])])
        writer.write(batch_of(crawl[-5:]))
        writer.load()
        writer.settle()
    assert verify(client, namespace).differences == {}


def test_a_short_list_outlasts_a_chart_full_of_expired_items(client, namespace):
    old = [(f"u{n}-{twice}", f"old{n}", START) for n in range(1200) for twice in range(2)]
    with Writer(client, namespace, {"retain": "2d"}) as writer:
        writer.ingest([batch_of([*old, ("ben", "stove", START + 2 * DAY)])])
        writer.write(batch_of([("ana", "tent", START + 3 * DAY)]))
    assert [r.item for r in Reader(client, namespace).recommend("ana", 1, "popular")] == ["stove"]


def test_forgetting_clears_the_items_that_had_left_her_window(client, namespace):
    with Writer(client, namespace, {"max_history": 40}) as writer:
        writer.ingest([batch_of([(f"u{n}", f"i{n}", START) for n in range(100)])])
        for n in range(100):
            writer.write(batch_of([("ana", f"i{n}", START + n)]))
    forget(client, namespace, "ana")
    assert not client.keys(f"{namespace}:*:w:*")
    timelines = client.mget(client.keys(f"{namespace}:*:t:*"))
    assert list(map(len, timelines)) == [codec.TIMED.itemsize] * 100
