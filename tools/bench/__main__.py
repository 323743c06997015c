"""Measures streamrec beside its peers, on servers of its own.

    python -m tools.bench speed [--log ml-1m ...]   every path that a user calls
    python -m tools.bench accuracy                  replays of six logs
    python -m tools.bench scale                     1 and 10 million events, shards, heavy hitters

The peers are installed on first use, each in an environment of its own in the user's cache.
"""

import argparse
from pathlib import Path

from tools.bench import accuracy, scale, speed
from tools.bench.logs import ACCURACY_LOGS, SPEED_LOGS, Logs

parser = argparse.ArgumentParser("python -m tools.bench", description=__doc__)
parser.formatter_class = argparse.RawDescriptionHelpFormatter
parser.add_argument("what", nargs="+", choices=["speed", "accuracy", "scale"])
parser.add_argument("--data", type=Path, default=Path("../shared/data"), help="the public logs")
parser.add_argument("--log", action="append", help="only this log; repeatable")
parser.add_argument("--only", action="append", help="only this part, such as ingest; repeatable")
parser.add_argument("--no-peers", action="store_true")
parser.add_argument("--runs", type=int, default=3, help="of each whole command; the median counts")
arguments = parser.parse_args()

logs, peers = Logs(arguments.data), not arguments.no_peers
if "speed" in arguments.what:
    parts = arguments.only or speed.PARTS
    speed.run(logs, arguments.log or SPEED_LOGS, parts, arguments.runs, peers)
if "accuracy" in arguments.what:
    accuracy.run(logs, arguments.log or ACCURACY_LOGS, peers)
if "scale" in arguments.what:
    scale.run(logs, arguments.only or scale.PARTS)
