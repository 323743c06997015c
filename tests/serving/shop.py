"""Small namespaces for the lookups' tests."""

import random

from redis import Redis

from streamrec import Reader
from streamrec.events.batch import HOUR
from streamrec.events.entries import CatalogueChange
from streamrec.serving.catalogue import change_catalogue
from streamrec.settings import Settings
from streamrec.store.writer import Writer
from tests.cases import START, random_events
from tests.reference import batch_of

EVERYTHING = 10_000
BASKETS = {
    "ana": "tent stove",
    "bo": "tent stove lamp",
    "cy": "tent stove lamp mat",
    "dee": "tent",
    "eli": "kite rope",
}


class Counting(Redis):
    """Remembers each command that it sends."""

    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        self.sent = []

    def execute_command(self, *command, **options):
        self.sent.append(command)
        return super().execute_command(*command, **options)

    def during(self, action):
        self.sent.clear()
        action()
        return list(self.sent)


class Shop:
    def __init__(self, url, namespace):
        self.url, self.namespace = url, namespace
        self.client = Counting.from_url(url)
        self.reader = Reader(self.client, namespace)
        self.options = "--redis", url, "--namespace", namespace

    def writer(self, settings=None):
        return Writer(self.client, self.namespace, settings or {})

    def ingest(self, events, settings=None):
        with self.writer(settings) as writer:
            writer.ingest([batch_of(events)])
        return self

    def change(self, *changes):
        return change_catalogue(Settings(namespace=self.namespace), self.client, changes)

    def hide(self, *items, hidden=True):
        self.change(*(CatalogueChange(item, hidden=hidden) for item in items))

    def file_under(self, category, *items):
        self.change(*(CatalogueChange(item, categories=[category]) for item in items))

    def listed(self, user=None, n=EVERYTHING, **asked):
        return names(self.reader.recommend(user, n, **asked))


def names(listed):
    return [recommendation.item for recommendation in listed]


def snapshot(shop, pattern="*"):
    keys = list(shop.client.scan_iter(f"{shop.namespace}:{pattern}", count=1000))
    return {key: shop.client.dump(key) for key in keys}


def rewind(shop, saved, pattern="*"):
    """Puts keys back as they were, all at once."""
    with shop.client.pipeline() as transaction:
        transaction.unlink(*snapshot(shop, pattern))
        for key, value in saved.items():
            transaction.restore(key, 0, value)
        transaction.execute()


def camping():
    pairs = [(user, item) for user, items in BASKETS.items() for item in items.split()]
    return [(user, item, START + n * HOUR) for n, (user, item) in enumerate(pairs)]


def sparse_events(seed=1):
    """Most items have one or two users, so lists are full of ties and run into the fallback."""
    return random_events(random.Random(seed), 500, users=120, items=200)


def long_tail(items):
    """Ten hits, and a tail of items with one user each."""
    hits = [(f"fan{n}", f"hit{k}", START + n) for n in range(12) for k in range(min(n, 10))]
    return hits + [(f"u{n}", f"i{n}", START + n) for n in range(items)]
