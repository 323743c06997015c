import json

import pytest

from streamrec.events.limits import MESSAGE_SIZE
from streamrec.models.registry import MODELS
from streamrec.serving.http import shapes
from tests.serving.http.support import items, metric

ODD_IDS = ["a/b/../c", "<b>&amp;</b>", "50% ?x=1#y+z", "naïve ☕", "007", "a,b"]


def test_lists_are_the_readers(http, shop, model):
    expected = shop.reader.recommend("ana", 3, model).as_json()
    asked = {"user": "ana", "n": 3, "model": model}
    assert http.get("/recommend", params=asked).json() == expected
    assert http.post("/recommend", json=asked).json() == expected


@pytest.mark.parametrize(
    "filters",
    [
        {"exclude": ["lamp", "stove"]},
        {"candidates": ["lamp", "never sold"]},
        {"include_seen": True},
        {"n": 2, "offset": 1},
        {"category": "none such"},
    ],
)
@pytest.mark.parametrize(
    ("lookup", "asked"),
    [("recommend", {"items": ["tent"]}), ("similar", {"item": "tent"}), ("trending", {})],
)
def test_every_list_takes_every_filter(http, shop, lookup, asked, filters):
    asked = {"user": "gus", **asked, **filters}
    expected = getattr(shop.reader, lookup)(**asked).as_json()
    assert http.get(f"/{lookup}", params=asked).json() == expected
    assert http.post(f"/{lookup}", json=asked).json() == expected


def test_any_text_is_an_id(app, empty_shop):
    empty_shop.ingest(
        [(user, item, 1) for user in ODD_IDS[:2] for item in ODD_IDS] + [("7", "007", 2)]
    )
    http = app()
    assert set(http.get("/history", params={"user": ODD_IDS[0]}).json()["items"]) == set(ODD_IDS)
    for item in ODD_IDS:
        assert set(items(http.get("/similar", params={"item": item}))) == set(ODD_IDS) - {item}
    assert set(items(http.post("/recommend", json={"user": 7}))) == set(ODD_IDS) - {"007"}


def test_batch_and_export_hold_each_users_list(http, shop):
    expected = {user: {"user": user, **its.as_json()} for user, its in shop.reader.export(2)}
    lines = [json.loads(line) for line in http.get("/export?n=2").text.splitlines()]
    assert lines == list(expected.values())
    batch = http.post("/recommend/batch", json={"users": ["dee", "ana"], "n": 2}).json()
    assert batch == {"lists": [expected["dee"], expected["ana"]]}


def test_comparison_has_every_models_list_with_its_reasons(http, shop):
    compared = http.get("/compare?user=ana&n=2").json()
    assert compared["history"] == shop.reader.history("ana")
    assert compared["lists"].keys() == MODELS.keys()
    for model, (first, _) in compared["lists"].items():
        assert first["item"] == shop.reader.recommend("ana", 1, model)[0].item
        asked = {"user": "ana", "item": first["item"], "model": model}
        explained = http.get("/explain", params=asked).json()
        assert explained == shop.reader.explain(**asked).as_json()
        assert first["parts"] == explained["parts"][:3]


def test_catalogue_changes_show_on_the_next_read(http):
    first, second, *_ = items(http.get("/recommend"))
    changes = [{"item": first, "hidden": True}, {"item": second, "title": "T", "categories": ["c"]}]
    assert http.post("/catalogue", json=changes).json() == {"changed": 2}
    assert first not in items(http.get("/recommend"))
    assert items(http.get("/recommend?category=c")) == [second]
    assert http.get("/catalogue", params={"items": [second, "unknown"]}).json() == {
        "items": {second: {"title": "T", "categories": ["c"], "hidden": False}}
    }


def test_forget_and_remove_work_without_a_consumer(http):
    users = http.get("/status").json()["users"]
    assert http.post("/forget", json={"user": "ana"}).json() == {"erased": True}
    assert http.get("/history?user=ana").json() == {"items": []}
    assert http.get("/status").json()["users"] == users - 1
    assert http.post("/remove", json={"item": "tent"}).json() == {"erased": True}
    assert "tent" not in items(http.get("/recommend"))


@pytest.mark.parametrize(
    ("request_", "status", "words"),
    [
        ("GET /recommend?n=0", 400, "Fix n:"),
        ("GET /recommend?n=1001", 400, "<= 1000"),
        ("GET /recommend?n=ten", 400, "Fix n:"),
        ("GET /recommend?model=knn", 400, "choose one of"),
        ("GET /recommend?usr=ana", 400, "unknown field `usr`"),
        ("GET /recommend?user=a&user=b", 400, "only once"),
        ("GET /recommend?user=%ff", 400, "UTF-8"),
        ("GET /similar", 400, "missing required field `item`"),
        ("POST /recommend {", 400, "not JSON"),
        (f"POST /recommend {'[' * 100_000}", 400, "nested"),
        ('POST /recommend {"\\ud800":1}', 400, ""),
        ('POST /forget {"user":"null"}', 400, "nothing was erased"),
        ('POST /remove {"item":"tent","user":""}', 400, "nothing was erased"),
        ('POST /remove {"item":"tent","user":null}', 400, "Fix user:"),
        ('POST /catalogue [{"item":"tent","hidden":true},{"item":""}]', 400, "unchanged"),
        ('POST /events {"user":"a","item":"b"}', 409, "--kafka"),
        ("GET /recommendations", 404, "/docs"),
        ("DELETE /recommend", 405, "/docs"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_bad_request_is_told_why(http, request_, status, words):
    method, url, *body = request_.split(" ", 2)
    response = http.request(method, url, content="".join(body))
    assert response.status_code == status
    assert words in response.json()["error"]
    assert "tent" in items(http.get("/recommend"))


def test_limits_hold_at_their_edge(http):
    longest = list(range(shapes.LONGEST_LIST))
    assert http.post("/recommend", json={"exclude": longest}).status_code == 200
    assert http.post("/recommend", json={"exclude": [*longest, 0]}).status_code == 400
    users = longest[: shapes.MOST_USERS]
    assert http.post("/recommend/batch", json={"users": users, "n": 101}).status_code == 400
    assert http.post("/recommend", content=b"{}".ljust(MESSAGE_SIZE)).status_code == 200
    assert http.post("/recommend", content=b"{}".ljust(MESSAGE_SIZE + 1)).status_code == 413


def test_an_empty_namespace_is_alive_but_not_ready(app, namespace):
    http = app()
    assert http.get("/health").status_code == 200
    for path in ("/recommend", "/export", "/status"):
        response = http.get(path)
        assert (response.status_code, "streamrec ingest" in response.text) == (503, True)
    ready = http.get("/ready")
    assert (ready.status_code, namespace in ready.text) == (503, False)
    assert metric(http.get("/metrics"), "streamrec_redis_up") == 1


def test_metrics_count_requests_and_the_fallback(http):
    http.get("/recommend?user=nobody&n=4&model=pknn")
    http.get("/recommend?user=ana&n=1&model=pknn")
    http.get("/recommend?n=0")
    scraped, held = http.get("/metrics"), http.get("/status").json()
    assert metric(scraped, "streamrec_served_items_total", fallback="true") == 4
    assert metric(scraped, "streamrec_served_items_total", fallback="false") == 1
    assert metric(scraped, "streamrec_http_request_seconds_count", status="200") == 2
    assert metric(scraped, "streamrec_http_request_seconds_count", status="400") == 1
    assert metric(scraped, "streamrec_stored_events") == held["events"]
    assert metric(scraped, "streamrec_consumer_running") == 0
