"""Waiting for something that must happen."""

import time
from collections.abc import Callable
from typing import TypeVar

from streamrec.errors import EmptyNamespace, Unavailable

T = TypeVar("T")
PATIENCE = 90.0


class Failure(AssertionError):
    """A promise was broken."""


def until(condition: Callable[[], T | None], what: str) -> T:
    deadline = time.monotonic() + PATIENCE
    while time.monotonic() < deadline:
        try:
            if outcome := condition():
                return outcome
        except (EmptyNamespace, Unavailable):
            pass
        time.sleep(0.05)
    raise Failure(f"Waited {PATIENCE:.0f} s in vain until {what}")


def require(condition: object, complaint: str) -> None:
    if not condition:
        raise Failure(complaint)
