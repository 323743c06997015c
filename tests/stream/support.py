"""What the Kafka tests share."""

import json
import random
import threading
import time
from contextlib import contextmanager

from streamrec.errors import EmptyNamespace
from streamrec.settings import override
from streamrec.store.connection import connect
from streamrec.store.head import read_head
from streamrec.store.keys import Keys
from streamrec.stream.consumer import Options
from streamrec.stream.sender import Message, Sender
from streamrec.stream.source import peek
from streamrec.stream.worker import Worker

START = 1_700_000_000


def event(user, item, at=0):
    value = {"user": user, "item": item, "time": START + at}
    return Message(user.encode(), json.dumps(value).encode())


def distinct_events(count, first=0):
    """Each is a pair of its own, so a namespace's `interactions` counts them."""
    return [event(f"u{n % 50}", f"i{n // 50}", n) for n in range(first, first + count)]


def shop_rows(count, seed=1):
    generator = random.Random(seed)
    return [
        (f"u{generator.randrange(400)}", f"i{int(300 * generator.random() ** 2)}", START + 60 * n)
        for n in range(count)
    ]


def write_log(path, rows):
    path.write_text("user,item,time\n" + "".join(f"{u},{i},{t}\n" for u, i, t in rows))
    return path


def send(settings, messages, partitions=3):
    with Sender(settings, settings.topic[0], partitions) as sender:
        sender.send(messages)


def records_of(settings, topic):
    return peek(override(settings, {"topic": topic}), 100_000)


def consumer_for(settings, named=None, **options):
    return Worker(settings, named or {}, Options(**options))


def consume(settings, **options):
    """Consumes until settled, and returns the totals."""
    with running(settings, until_settled=True, **options) as run:
        run.finish()
    return run.consumer.totals


class Run(threading.Thread):
    def __init__(self, consumer):
        super().__init__(daemon=True)
        self.consumer, self.error = consumer, None

    def run(self):
        try:
            self.consumer.run()
        except BaseException as error:
            self.error = error

    def finish(self):
        """Waits for the consumer to end, and raises what ended it."""
        self.join(180)
        assert not self.is_alive(), "the consumer did not end"
        error, self.error = self.error, None
        if error:
            raise error


@contextmanager
def running(settings, **options):
    run = Run(consumer_for(settings, **options))
    run.start()
    try:
        yield run
    finally:
        run.consumer.stop()
        run.finish()


def head(settings):
    with connect(settings.redis) as client:
        return read_head(client, Keys(settings.namespace))


def eventually(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while True:
        try:
            if outcome := condition():
                return outcome
        except EmptyNamespace:
            pass
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)


def wait_for(settings, **expected):
    """Waits until the namespace's head has these values."""

    def matches():
        found = head(settings)
        return all(getattr(found, name) == value for name, value in expected.items())

    eventually(matches)
