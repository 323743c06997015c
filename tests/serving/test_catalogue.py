import random
import threading
import tracemalloc

import pytest

from streamrec import CatalogueEntry, Reader
from streamrec.errors import InputError
from streamrec.events.batch import DAY, Removal
from streamrec.events.entries import CatalogueChange
from streamrec.serving import shelves
from streamrec.store.catalogue import Stamped, StoredCatalogue
from tests.cases import START
from tests.reference import batch_of
from tests.serving.shop import EVERYTHING, long_tail, names, rewind, snapshot, sparse_events


def test_a_change_leaves_the_other_fields_alone(empty_shop):
    shop = empty_shop
    assert shop.change(CatalogueChange(7.0, " Tent ", ["a", " b", "a", ""])) == 1
    shop.hide("7")
    assert shop.reader.catalogue([7, "other"]) == {"7": CatalogueEntry("Tent", ("a", "b"), True)}
    assert shop.change(CatalogueChange("7", "x", []), CatalogueChange("7", "", hidden=False)) == 1
    assert shop.reader.catalogue(["7"]) == {}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (CatalogueChange("", "x"), "the item is missing"),
        (CatalogueChange("a", "x" * 2001), "the title is longer than 2,000 characters"),
        (CatalogueChange("a", "\ud800"), "the title is not valid text"),
        (CatalogueChange("a", None, ["b\0c"]), "a category is not valid text"),
        (CatalogueChange("a", None, list(map(str, range(201)))), "more than 200 categories"),
        (CatalogueChange("a", hidden="no"), "hidden is neither true nor false"),
    ],
)
def test_one_bad_entry_changes_nothing(empty_shop, change, message):
    with pytest.raises(InputError, match=f"in entry 2, .*{message}"):
        empty_shop.change(CatalogueChange("tent", "Tent"), change)
    assert empty_shop.reader.catalogue(["tent"]) == {}


def test_categories_are_plain_text(shop):
    categories = {"a": "tent", "a*": "stove", "a\1": "lamp", "[a": "mat", "A {é}": "kite"}
    for category, item in categories.items():
        shop.file_under(category, item)
    shop.hide("rope")
    for category, item in categories.items():
        assert shop.listed(category=category) == [item]
    assert shop.listed(category=" A\xa0 {é}") == ["kite"]
    for category in ("", "unheard", "a\0tent", "\ud800"):
        assert shop.listed(category=category) == []


def test_lists_follow_any_mix_of_events_removals_and_changes(empty_shop, model):
    """Against a reader of the same events that has no catalogue."""
    rng, shop, events = random.Random(3), empty_shop, sparse_events()
    plain = type(shop)(shop.url, shop.namespace)
    plain.reader._shelves.shelf = lambda *_: None
    hidden, filed = set(), {}
    with shop.writer() as writer:
        writer.load()
        for step in range(40):
            gone = [Removal(None, f"i{rng.randrange(20)}", START + rng.randrange(80) * DAY)]
            writer.write(batch_of(events[12 * step :][:12], removals=gone[: step % 5 == 4]))
            if step % 13 == 12:
                writer.load()
            writer.settle()
            for item in (f"i{int(200 * rng.random() ** 2)}" for _ in range(rng.choice([0, 9]))):
                filed[item], hide = rng.sample("abc", rng.randrange(3)), rng.random() < 0.3
                hidden = hidden | {item} if hide else hidden - {item}
                shop.change(CatalogueChange(item, None, filed[item], hide))
            for category in rng.sample([None, *"abc"], 2):
                user = f"u{rng.randrange(10)}"
                shown = [item for item in plain.listed(user, model=model) if item not in hidden]
                shown = [item for item in shown if not category or category in filed.get(item, ())]
                assert shop.listed(user, 8, model=model, category=category) == shown[:8]


def test_an_item_hidden_before_its_first_event_never_shows(shop, model):
    shop.hide("boat")
    shop.file_under("water", "boat", "oar")
    with shop.writer() as writer:
        writer.load()
        assert shop.listed("dee", model=model, category="water") == []
        writer.write(batch_of([("bo", item, START + DAY) for item in ("boat", "oar")]))
        assert "boat" not in shop.listed("dee", model=model)
        assert shop.listed("dee", model=model, category="water") == ["oar"]


def test_the_catalogue_outlives_a_rebuild(shop):
    shop.hide("stove")
    shop.file_under("air", "kite")
    assert shop.listed("dee", category="air") == ["kite"]
    with shop.writer({"pknn.k": 3}) as writer:
        writer.ingest([batch_of([], removals=[Removal(None, "tent", START + DAY)])])
    assert shop.listed("ana", category="air") == ["kite"]
    assert sorted(shop.listed()) == ["kite", "lamp", "mat", "rope"]


def test_a_reader_follows_redis_back_and_along_another_path(shop):
    shop.hide("kite")
    saved = snapshot(shop)
    shop.hide("stove")
    assert sorted(shop.listed("dee")) == ["lamp", "mat", "rope"]
    rewind(shop, saved)
    shop.hide("lamp")
    assert sorted(shop.listed("dee")) == ["mat", "rope", "stove"]
    rewind(shop, saved)
    shop.hide("mat")
    shop.hide("rope")
    assert sorted(shop.listed("dee")) == ["lamp", "stove"]
    rewind(shop, saved)
    assert sorted(shop.listed("dee")) == ["lamp", "mat", "rope", "stove"]


def test_a_reader_forgets_the_items_that_a_rewind_has_undone(shop):
    shop.file_under("new", "i1")
    with shop.writer() as writer:
        writer.load()
        saved = snapshot(shop)
        writer.write(batch_of(long_tail(600)))
        assert shop.listed(category="new") == ["i1"]
        rewind(shop, saved)
    assert shop.listed(category="new") == []
    assert len(shop.listed()) == 6


def test_a_reader_that_missed_many_changes_catches_up(shop):
    shop.hide("kite")
    shop.listed()
    shop.hide("tent")
    for number in range(260):
        shop.hide(f"other{number}")
    assert sorted(shop.listed()) == ["lamp", "mat", "rope", "stove"]


def test_categories_that_fell_out_of_the_cache_are_loaded_again(shop, monkeypatch):
    monkeypatch.setattr(shelves, "_MOST_SHELVES", 1)
    for item in ("tent", "mat", "kite"):
        shop.file_under(item, item)
    for item in ("tent", "mat", "kite") * 2:
        assert shop.listed(category=item) == [item]
    assert len(shop.reader._shelves._categories) == 2


def test_changes_give_one_result_in_any_order_and_when_repeated(empty_shop):
    catalogue = StoredCatalogue(empty_shop.client, empty_shop.namespace)
    changes = [
        Stamped(3, CatalogueChange("a", hidden=False)),
        Stamped(1, CatalogueChange("a", "old", ("x",), True)),
        Stamped(2, CatalogueChange("a", "new")),
    ]
    for change in changes:
        catalogue.apply([change])
    version = catalogue.version()
    catalogue.apply(changes[::-1])
    assert catalogue.entries(["a"]) == [CatalogueEntry("new", ("x",), False)]
    assert catalogue.version() == version


def test_a_change_wins_even_if_the_clock_has_gone_back(shop):
    catalogue = StoredCatalogue(shop.client, shop.namespace)
    catalogue.apply([Stamped(catalogue.next_stamp() + DAY, CatalogueChange("mat", hidden=False))])
    shop.hide("mat")
    assert "mat" not in shop.listed()


def test_threads_that_share_a_reader_each_see_their_own_changes(shop):
    reader, faults = Reader(shop.url, shop.namespace), []

    def toggle(item):
        for hidden in (True, False) * 15:
            shop.hide(item, hidden=hidden)
            faults.append((item in names(reader.recommend(n=EVERYTHING))) == hidden)

    threads = [threading.Thread(target=toggle, args=[item]) for item in ("tent", "mat", "kite")]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert faults == [False] * 90


def test_a_rare_category_gives_its_best_items_from_beyond_every_chart(empty_shop, model):
    crowd = [(f"c{n}-{k}", f"i{n}", START) for n in range(1_600) for k in range(3)]
    rare = [(f"r{n}-{k}", f"rare{n}", START) for n in (1, 2) for k in range(n)]
    shop = empty_shop.ingest(crowd + rare)
    shop.file_under("rare", "rare1", "rare2")
    assert shop.listed("c0-0", 1, model=model, category="rare") == ["rare2"]
    assert shop.listed("c0-0", 5, model=model, category="rare") == ["rare2", "rare1"]


def test_a_warm_read_is_one_round_trip(shop, model):
    shop.hide("kite")
    shop.file_under("kit", "lamp", "mat", "new")
    asked = {"model": model, "category": "kit", "exclude": ["mat", "unheard"]}
    for lookup in (
        lambda: shop.reader.recommend("dee", model=model),
        lambda: shop.reader.recommend("dee", items=["stove"], candidates=["new", "lamp"], **asked),
        lambda: shop.reader.similar("tent", **asked),
        lambda: shop.reader.trending(category="kit"),
        lambda: shop.reader.recommend_many(["ana", "bo"], **asked),
    ):
        lookup()
        assert [command[0] for command in shop.client.during(lookup)] == ["MGET"]


def test_neither_a_read_nor_a_change_costs_more_when_most_items_are_hidden(empty_shop):
    shop = empty_shop.ingest(long_tail(20_000))
    shop.hide(*shop.listed(n=19_000))
    expected = shop.listed("fan3", 10, model="pknn")
    tracemalloc.start()
    assert shop.listed("fan3", 10, model="pknn") == expected
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(expected) == 10
    assert peak < 80_000  # half of one array of all items
    shop.hide(expected[0])
    sent = shop.client.during(lambda: shop.listed("fan3", 9, model="pknn"))
    assert sum(map(len, sent)) < 30
    assert shop.listed("fan3", 9, model="pknn") == expected[1:]
