"""Waiting out a server's absence."""

import logging
import time
from collections.abc import Callable
from typing import TypeVar

from streamrec.errors import Unavailable

log = logging.getLogger("streamrec")
T = TypeVar("T")


def patiently(action: Callable[[], T], on_wait: Callable[[], None]) -> T:
    """Tries until `action` stops raising `Unavailable`. `on_wait` may raise to give up."""
    logged = ""
    while True:
        try:
            return action()
        except Unavailable as error:
            if str(error) != logged:
                log.warning("%s. Trying again until it works.", str(error).rstrip("."))
            logged = str(error)
        on_wait()
        time.sleep(0.5)
