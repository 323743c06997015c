"""Shares work among forked processes, since scoring holds Python's lock."""

import mmap
import multiprocessing
import os
import sys
from collections.abc import Callable

import numpy as np
from numpy.typing import DTypeLike

from streamrec.errors import StreamrecError
from streamrec.models.rows import Array

# Each process ends up with its own copy of the engine.
_MOST_BY_DEFAULT = 4
_WORTH_A_FORK = 2000


def job_count(wanted: int | None, requests: int) -> int:
    """Forking is safe on Linux only."""
    if sys.platform != "linux":
        return 1
    cores = min(len(os.sched_getaffinity(0)), _MOST_BY_DEFAULT)
    return wanted or (cores if requests >= _WORTH_A_FORK else 1)


def shared_zeros(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """An array whose changes in forked processes reach the parent."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    return np.frombuffer(mmap.mmap(-1, size), dtype).reshape(shape)


def run_jobs(work: Callable[[int], None], jobs: int) -> None:
    """Calls `work(0)` here, and at the same time `work(1)` and so on in forked processes."""
    children = [
        multiprocessing.get_context("fork").Process(target=_quietly, args=(work, job), daemon=True)
        for job in range(1, jobs)
    ]
    try:
        for child in children:
            child.start()
        work(0)
        for child in children:
            child.join()
            if child.exitcode:
                raise StreamrecError(
                    f"A scoring process ended with status {child.exitcode}: "
                    "if memory ran out, try --jobs 1"
                )
    finally:
        for child in children:
            if child.is_alive():
                child.kill()


def _quietly(work: Callable[[int], None], job: int) -> None:
    """Ctrl-C reaches every process, and the parent reports it."""
    try:
        work(job)
    except KeyboardInterrupt:
        sys.exit(130)
