"""How fast logs and messages are read."""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path
from types import SimpleNamespace

from streamrec.events.messages import MessageDecoder
from streamrec.events.settings import InputSettings

RUNS = 5
MESSAGES = 200_000
BATCH = 10_000
READ = """
import sys
from streamrec.events.logs import read_logs
from streamrec.events.settings import InputSettings
print(sum(map(len, read_logs(sys.argv[1:], InputSettings()))))
"""


def measure(ratings: Path) -> dict[str, float]:
    """Medians. The rate is per CPU second, for the slower of ISO 8601 and epoch times."""
    return {
        "csv_seconds": csv_seconds(ratings),
        "messages_per_second": min(message_rate(ratings, iso) for iso in (True, False)),
    }


def csv_seconds(ratings: Path) -> float:
    """A whole process, imports included, that reads the ratings saved as CSV."""
    text = ratings.read_text()
    seconds = []
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "ratings.csv")
        log.write_text("userId,movieId,rating,timestamp\n" + text.replace("::", ","))
        for _ in range(RUNS):
            start = time.perf_counter()
            events = subprocess.check_output([sys.executable, "-c", READ, log])
            seconds.append(time.perf_counter() - start)
            assert int(events) == text.count("\n")
    return statistics.median(seconds)


def message_rate(ratings: Path, iso: bool) -> float:
    """Messages in time order, so that a batch holds many users, as on a live topic."""
    with ratings.open() as lines:
        rows = sorted(
            (line.split("::") for line in islice(lines, MESSAGES)), key=lambda r: int(r[3])
        )
    records = []
    for offset, (user, item, _, seconds) in enumerate(rows):
        when = datetime.fromtimestamp(int(seconds), UTC).isoformat() if iso else int(seconds)
        value = json.dumps({"user": user, "item": item, "time": when}).encode()
        records.append(SimpleNamespace(topic="t", partition=0, offset=offset, value=value))
    decoder = MessageDecoder(InputSettings())
    rates = []
    for _ in range(RUNS):
        start = time.process_time()
        batches = (decoder.decode(records[at : at + BATCH]) for at in range(0, len(rows), BATCH))
        assert sum(map(len, batches)) == len(rows)
        rates.append(len(rows) / (time.process_time() - start))
    return statistics.median(rates)
