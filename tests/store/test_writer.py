"""What a writer carries from one start, or one generation, to the next."""

from streamrec.store.backup import back_up, restore
from streamrec.store.namespace import ingest
from streamrec.store.writer import Writer
from tests.reference import batch_of
from tests.store.support import EVENTS, SETTINGS, assert_holds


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
