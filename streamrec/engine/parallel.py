"""Running kernels on all cores."""

import os
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from streamrec.engine.jit import Array

T = TypeVar("T")
_THREADS = min(os.cpu_count() or 1, 8)


def in_parallel(work: Callable[[Array], T], parts: list[Array]) -> Iterator[T]:
    """Results in order. Only a few run ahead, so that memory stays bounded."""
    if len(parts) < 2:
        yield from map(work, parts)
        return
    with ThreadPoolExecutor(_THREADS) as pool:
        running: deque[Future[T]] = deque()
        for part in parts:
            running.append(pool.submit(work, part))
            if len(running) > 2 * _THREADS:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
