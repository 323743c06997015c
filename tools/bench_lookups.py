#!/usr/bin/env python
"""Times lookups on a log, in a Redis of its own: settled, and while a writer takes events.

tools/bench_lookups.py ../shared/data/ml-1m/ratings.dat
"""

import multiprocessing
import random
import subprocess
import sys
import time

import numpy as np
import servers

from streamrec import Reader
from streamrec.events.batch import EventBatch
from streamrec.events.entries import CatalogueChange
from streamrec.models.registry import MODELS
from streamrec.serving.catalogue import change_catalogue
from streamrec.settings import Settings
from streamrec.store.connection import connect

SAMPLE = 3_000
RATE, BATCH = 5_000, 25


def report(name, lookup, subjects):
    """The second pass is timed, so the cache is warm."""
    for _ in range(2):
        times = []
        for subject in subjects:
            start = time.perf_counter()
            lookup(subject)
            times.append(time.perf_counter() - start)
    print(
        "{:32} p50 {:7.3f} ms   p99 {:7.3f} ms".format(name, *np.percentile(times, [50, 99]) * 1e3)
    )


def write(url, users, items, started, stop):
    """Commits small batches at a steady rate, and refreshes in a third of the time between."""
    from streamrec.store.writer import Writer

    with Writer(connect(url), "streamrec") as writer:
        writer.load()
        now, due, count = writer.head.now, 0.0, 0
        while not stop.is_set():
            count += 1
            times = np.full(BATCH, now + count)
            pairs = random.choices(users, k=BATCH), random.choices(items, k=BATCH)
            writer.write(EventBatch(*pairs, times))
            writer.refresh(BATCH / RATE / 3)
            if count == 20:
                started.set()
                begun = time.monotonic()
            due = max(due + BATCH / RATE, time.monotonic())
            time.sleep(max(due - time.monotonic(), 0))
        print(f"{'':32} the writer took {(count - 20) * BATCH / (time.monotonic() - begun):,.0f}/s")


def main(log):
    random.seed(1)
    with servers.Redis() as server:

        def command(*arguments):
            line = [sys.executable, "-m", "streamrec", *arguments, "--redis", server.url]
            subprocess.run(line, check=True, capture_output=True)

        command("ingest", log)
        reader = Reader(server.url)
        users = [user for user, _ in reader.export()]
        items = [r.item for r in reader.recommend(n=10**9)]
        sample = random.choices(users, k=SAMPLE)
        for model in MODELS:
            report(f"recommend, {model}", lambda u, m=model: reader.recommend(u, model=m), sample)
        report("similar", reader.similar, random.choices(items, k=SAMPLE))
        start = time.perf_counter()
        reader.recommend_many(users)
        each = (time.perf_counter() - start) / len(users)
        print(f"{'recommend_many':32} {each * 1e3:11.3f} ms a user")
        report("the command", lambda user: command("recommend", user), sample[:5])

        shelved = (CatalogueChange(i, "", [str(n % 50)], n % 3 == 0) for n, i in enumerate(items))
        change_catalogue(Settings(), connect(server.url), shelved)
        report("a third hidden", reader.recommend, sample)
        report("one category of 50", lambda user: reader.recommend(user, category="7"), sample)

        started, stop = multiprocessing.Event(), multiprocessing.Event()
        writer = multiprocessing.Process(
            target=write, args=(server.url, users, items, started, stop)
        )
        writer.start()
        try:
            if not started.wait(300):
                sys.exit("The writer did not start.")
            report("beside a writer", reader.recommend, sample)
        finally:
            stop.set()
            writer.join()


if __name__ == "__main__":
    main(sys.argv[1])
