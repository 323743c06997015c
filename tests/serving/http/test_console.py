"""The console and the API docs in headless Chromium."""

import os
import shutil

import pytest
from selenium import webdriver
from selenium.common import StaleElementReferenceException
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

from streamrec.events.batch import EventBatch, Rejection
from streamrec.events.entries import CatalogueChange
from streamrec.models.registry import MODELS
from tests.cases import START
from tests.serving.http.support import KEYS, READ_KEY, WRITE_KEY, bearer, serving

MARKUP = "<img src=x onerror=document.title='run'>"
FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --window-size=1440,1400"
)


class Page:
    def __init__(self, driver):
        self.driver = driver

    def open(self, url):
        self.driver.get("about:blank")
        self.driver.get_log("browser")
        self.driver.get(str(url))

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map(n => n.textContent)"
        return self.driver.execute_script(script, selector)

    def until(self, condition):
        wait = WebDriverWait(self.driver, 90, 0.1, [StaleElementReferenceException])
        return wait.until(lambda _: condition())

    def shows(self, selector, text):
        self.until(lambda: any(text in found for found in self.texts(selector)))

    def click(self, selector):
        self.until(lambda: self.driver.find_element(By.CSS_SELECTOR, selector).click() or True)

    def enter(self, selector, text):
        field = self.driver.find_element(By.CSS_SELECTOR, selector)
        self.until(field.is_displayed)
        field.clear()
        field.send_keys(text + "\n")

    def assert_clean(self):
        """No script failed, the content policy refused nothing, and no other host was asked."""
        assert [e for e in self.driver.get_log("browser") if e["level"] == "SEVERE"] == []
        script = "return performance.getEntriesByType('resource').map(e => new URL(e.name).origin)"
        origin = self.driver.execute_script("return origin")
        assert set(self.driver.execute_script(script)) == {origin}


@pytest.fixture(scope="module")
def page():
    browser, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (browser and driver):
        pytest.skip("needs chromium and chromedriver")
    options = webdriver.ChromeOptions()
    options.binary_location = browser
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    as_root = hasattr(os, "geteuid") and os.geteuid() == 0
    for flag in FLAGS.split() + ["--no-sandbox"] * as_root:
        options.add_argument(flag)
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as chromium:
        yield Page(chromium)


def test_a_new_visitor_clicks_and_her_list_changes(page):
    with serving("demo", "--serve") as (http, _):
        page.open(http.base_url)
        before = page.until(lambda: page.texts("#picks b"))
        page.click("#shelf [title=tent]")
        page.shows("#history", "Tent")
        after = page.texts("#picks b")
        assert after != before
        assert "Tent" not in after
        assert "Sleeping bag" in after
        page.shows("#picks small", "Tent")
        page.shows("#item-name", "of Tent")
        page.shows("#rejected b", "the time")
        page.until(lambda: page.texts("#rate output b")[0] not in ("–", "0"))
        page.until(lambda: page.texts("#accuracy polyline"))
        assert len(page.texts(".model")) == len(MODELS)
        page.assert_clean()


def test_the_demo_serves_a_users_log_and_takes_changes(tmp_path):
    rows = (f"u{n % 20},i{n % 23},{1_000_000_000 + n}" for n in range(200))
    (tmp_path / "log.csv").write_text("\n".join(["user,item,time", *rows]))
    with serving("demo", "--serve", tmp_path / "log.csv", env=KEYS) as (http, _):
        http.headers.update(bearer(WRITE_KEY))
        http.post("/demo/visit", json={"user": "me", "item": "i1"}).raise_for_status()
        assert http.get("/status").json()["as_of"].startswith("2001")
        http.post("/events", json={"user": "me", "item": "i2"}).raise_for_status()
        assert http.get("/history?user=me").json() == {"items": ["i2", "i1"]}
        assert http.post("/forget", json={"user": "me"}).json() == {"erased": True}
        assert http.get("/history?user=me").json() == {"items": []}


@pytest.fixture
def marked_up(empty_shop):
    items = [f"{MARKUP}/1", "__proto__", "titled", "plain"]
    events = [(user, item, START + n) for user in "ab" for n, item in enumerate(items)]
    empty_shop.ingest([*events, (MARKUP, items[0], START + 9)])
    empty_shop.change(CatalogueChange("titled", title=f"{MARKUP} title"))
    with empty_shop.writer() as writer:
        writer.ingest([EventBatch(rejected=[Rejection(MARKUP, MARKUP, f"{MARKUP} raw")])])
    return "serve", *empty_shop.options, "--workers", 1


def test_markup_stays_text_and_the_docs_load_from_the_server_alone(page, marked_up):
    with serving(*marked_up) as (http, _):
        page.open(http.base_url)
        page.shows("#rejected code", f"{MARKUP} raw")
        page.enter("#user input", MARKUP)
        page.shows("#history", f"{MARKUP}/1")
        page.shows("#models small", f"{MARKUP}/1")
        page.shows("#models .link", f"{MARKUP} title")
        page.shows("#models .link", "__proto__")
        page.click("#history .link")
        page.shows("#item-name", f"of {MARKUP}/1")
        page.shows("#neighbours .link", f"{MARKUP} title")
        assert page.texts("main img") == []
        assert page.driver.title == "streamrec"
        page.assert_clean()

        page.open(http.base_url.join("/docs"))
        page.shows(".opblock-summary-path", "/recommend")
        page.assert_clean()


def test_the_console_asks_for_keys_and_another_origin_gets_nothing(page, marked_up):
    with serving(*marked_up, env=KEYS) as (http, _):
        page.open(http.base_url)
        page.shows("#state", "Locked")
        page.enter("#key", READ_KEY)
        page.shows("#models", "plain")
        page.shows("#rejected", "write key")
        page.enter("#key", WRITE_KEY)
        page.shows("#rejected code", "raw")

        # The same server under another name is another origin, and /health has no content policy.
        page.open(http.base_url.copy_with(host="localhost").join("/health"))
        script = "fetch(arguments[0], {mode: 'no-cors'}).finally(arguments[1])"
        page.driver.execute_async_script(script, str(http.base_url.join("/export")))
        scraped = http.get("/metrics", headers=bearer(READ_KEY)).text
        assert 'route="/export",status="403"' in scraped
