"""Running and timing the product as a user does, and printing what was found."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np


class Usage(NamedTuple):
    seconds: float
    megabytes: float


def start(*arguments: object, **options: object) -> subprocess.Popen:
    command = [sys.executable, "-m", "streamrec", *map(str, arguments)]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    return subprocess.Popen(command, **quiet | options)


def timed(*arguments: object, **options: object) -> Usage:
    """Runs a command of streamrec to its end."""
    began = time.perf_counter()
    process = start(*arguments, **options)
    peak = 0.0
    while not (ended := os.waitpid(process.pid, os.WNOHANG))[0]:
        peak = max(peak, peak_megabytes(process.pid))
        time.sleep(0.005 + (time.perf_counter() - began) / 500)
    _, status = ended
    process.returncode = status
    if status:
        raise SystemExit(f"Failed: streamrec {' '.join(map(str, arguments))}")
    return Usage(time.perf_counter() - began, peak)


def peak_megabytes(process: int) -> float:
    """From /proc, since `ru_maxrss` starts at the size of the parent."""
    with open(f"/proc/{process}/status") as lines:
        return sum(int(line.split()[1]) for line in lines if line.startswith("VmHWM")) / 1000


def median_usage(runs: int, run: Callable[[], Usage]) -> Usage:
    return Usage(*map(statistics.median, zip(*(run() for _ in range(runs)), strict=True)))


def latencies(lookup: Callable[[str], object], subjects: Sequence[str]) -> tuple[float, float]:
    """p50 and p99 in milliseconds, of a second pass, so that the reader's cache is warm."""
    for _ in range(2):
        times = []
        for subject in subjects:
            began = time.perf_counter()
            lookup(subject)
            times.append(time.perf_counter() - began)
    return percentiles(times)


def percentiles(seconds: Sequence[float]) -> tuple[float, float]:
    p50, p99 = np.percentile(seconds, [50, 99]) * 1000
    return p50, p99


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def show(what: str, value: float, unit: str, peer: str = "", theirs: float | None = None) -> None:
    """One row of a table. A ratio above 1 always means that streamrec is faster."""
    row = f"  {what:46}{figure(value):>10} {unit:10}"
    if theirs is not None:
        ratio = value / theirs if unit.endswith("/s") else theirs / value
        row += f"{peer:28}{figure(theirs):>10}{figure(ratio):>8}x"
    print(row.rstrip(), flush=True)
