"""Shares work among forked processes, since scoring holds Python's lock."""

import mmap
import multiprocessing
import os
import sys
import time
from collections.abc import Callable
from multiprocessing.process import BaseProcess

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


class Jobs:
    def __init__(self, count: int) -> None:
        self._count, self._leader = count, os.getpid()
        self._children: list[BaseProcess] = []

    def run(self, work: Callable[[int], None]) -> None:
        """Calls `work(0)` here, and at the same time `work(1)` and so on in forked processes."""
        try:
            for job in range(1, self._count):
                fork = multiprocessing.get_context("fork")
                started = fork.Process(target=_quietly, args=(work, job), daemon=True)
                started.start()
                self._children.append(started)
            work(0)
            self.wait_until(lambda: all(child.exitcode == 0 for child in self._children))
        finally:
            for child in self._children:
                child.kill()

    def wait_until(self, done: Callable[[], bool]) -> None:
        """For what another job is to do. It does not wait for one that has died."""
        while not done():
            self.check()
            time.sleep(0.002)

    def check(self) -> None:
        """Ends a forked job whose parent has died, and raises in the parent if such a job has."""
        if os.getpid() != self._leader:
            if os.getppid() != self._leader:
                sys.exit(1)
        elif status := next(filter(None, (child.exitcode for child in self._children)), 0):
            raise StreamrecError(
                f"A forked process ended with status {status}: if memory ran out, try --jobs 1"
            )


def _quietly(work: Callable[[int], None], job: int) -> None:
    """Ctrl-C reaches every process, and the parent reports it."""
    try:
        work(job)
    except KeyboardInterrupt:
        sys.exit(130)
