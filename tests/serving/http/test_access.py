import pytest

from streamrec.errors import SettingsError
from streamrec.serving.http.access import Access, check_settings
from streamrec.serving.http.api import OPERATIONS
from streamrec.serving.http.settings import HttpSettings
from tests.serving.http.support import READ_KEY, WRITE_KEY, bearer

pytestmark = pytest.mark.usefixtures("shop")
BOTH = {"http.read_key": READ_KEY, "http.write_key": WRITE_KEY}
PUBLIC = {"/health", "/ready"}
CHANGES = {"POST /events", "POST /catalogue", "POST /forget", "POST /remove"}
ALL = {f"{each.method} {each.path}" for each in OPERATIONS if each.path not in PUBLIC}
READS = ALL - CHANGES - {"GET /rejected"}


def admitted(http, headers={}):  # noqa: B006
    """The requests are empty, so an admitted change gets 400 and changes nothing."""
    statuses = {route: http.request(*route.split(), headers=headers).status_code for route in ALL}
    assert set(statuses.values()) <= {200, 400, 401, 403}
    return {route for route, status in statuses.items() if status in (200, 400)}


@pytest.mark.parametrize(
    ("settings", "key", "expected"),
    [
        ({}, None, ALL - CHANGES),
        ({}, WRITE_KEY, ALL - CHANGES),
        ({"http.write_key": WRITE_KEY}, None, READS),
        ({"http.write_key": WRITE_KEY}, WRITE_KEY, ALL),
        ({"http.read_key": READ_KEY}, None, set()),
        ({"http.read_key": READ_KEY}, READ_KEY, READS),
        (BOTH, None, set()),
        (BOTH, READ_KEY[:-1], set()),
        (BOTH, READ_KEY, READS),
        (BOTH, WRITE_KEY, ALL),
    ],
)
def test_what_each_key_opens(app, settings, key, expected):
    assert admitted(app(settings, key)) == expected


def test_only_probes_and_pages_are_public(app):
    assert {each.path for each in OPERATIONS if each.access is Access.PUBLIC} == PUBLIC
    http = app(BOTH)
    for path in (*PUBLIC, "/", "/docs", "/openapi.json"):
        assert http.get(path, headers={"host": "10.1.2.3:8000"}).status_code == 200


@pytest.mark.parametrize(
    "headers",
    [
        {"origin": "http://other.example"},
        {"origin": "http://localhost:3000"},
        {"origin": "null"},
        {"sec-fetch-site": "cross-site"},
        {"sec-fetch-site": "same-site"},
        # What a browser sends once the page's own name points at 127.0.0.1.
        {"host": "other.example:8000", "sec-fetch-site": "same-origin"},
        {"host": "localhost.other.example"},
        {"host": "127.0.0.1.other.example"},
    ],
)
def test_pages_of_other_origins_get_nothing(app, headers):
    http = app({"http.write_key": WRITE_KEY}, WRITE_KEY)
    assert admitted(http, headers) == set()
    preflight = http.options("/forget", headers=headers)
    assert "access-control-allow-origin" not in preflight.headers


@pytest.mark.parametrize("host", ["localhost", "127.0.0.1:9999", "[::1]:8000"])
def test_the_servers_own_page_is_admitted(app, host):
    assert app().get("/status", headers={"host": host, "origin": f"http://{host}"}).is_success


def test_with_a_read_key_any_host_name_will_do(app):
    headers = {"host": "recs.shop.example"} | bearer(READ_KEY)
    assert app(BOTH).get("/recommend", headers=headers).is_success


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"host": "0.0.0.0"}, "needs an API key"),
        ({"host": ""}, "needs an API key"),
        ({"host": "::", "write_key": WRITE_KEY}, "needs an API key"),
        ({"read_key": "secret"}, "16 or more"),
        ({"read_key": READ_KEY, "write_key": READ_KEY}, "must differ"),
    ],
)
def test_unsafe_settings_are_refused(settings, words):
    with pytest.raises(SettingsError, match=words):
        check_settings(HttpSettings(**settings))
