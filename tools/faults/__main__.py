"""Injects random faults under a flowing stream, then compares the state with brute force."""

import argparse
import shutil
import statistics
import tempfile
from pathlib import Path

from tools import servers
from tools.faults.injections import FAULTS
from tools.faults.run import Outcome, draw, run_faults, run_takeover


def main() -> None:
    parser = argparse.ArgumentParser("python -m tools.faults", description=__doc__)
    parser.add_argument("--count", type=int, default=len(FAULTS), help="how many faults")
    parser.add_argument("--only", nargs="+", choices=FAULTS, default=list(FAULTS), metavar="FAULT")
    parser.add_argument("--shards", type=int, default=2)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument(
        "--takeover", action="store_true", help="only time a takeover, on Redis Cluster"
    )
    chosen = parser.parse_args()
    logs = Path(tempfile.mkdtemp(prefix="streamrec-faults-"))
    print(f"The workers' logs are in {logs}, and stay there if the run fails.", flush=True)
    with servers.Kafka() as kafka:
        if chosen.takeover:
            outcome = run_takeover(kafka.address, chosen.shards, chosen.seed, logs)
        else:
            faults = draw(chosen.count, chosen.seed, chosen.only)
            outcome = run_faults(kafka, faults, chosen.shards, chosen.seed, logs)
    shutil.rmtree(logs)
    summarise(outcome)


def summarise(outcome: Outcome) -> None:
    print(f"\n{'fault':20} count  median s  worst s")
    for name, seconds in sorted(outcome.seconds.items()):
        print(f"{name:20} {len(seconds):5} {statistics.median(seconds):9.1f} {max(seconds):8.1f}")
    print(f"\nThe state after {outcome.events:,} events equals brute force. Reads:")
    for verdict, count in outcome.lists.items():
        print(f"{count:8,} {verdict}")


if __name__ == "__main__":
    main()
