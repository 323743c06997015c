"""Sets up this process for a command that moves many events."""

import atexit
import gc


def tune_for_bulk() -> None:
    # Each message is several short-lived objects, which at Python's threshold of 700 would spend
    # a sixth of the time in the collector. Its pass at exit would only free what is about to go.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    # Once glibc has seen a block this large freed, it reuses smaller ones instead of mapping
    # fresh pages for each batch's arrays.
    bytes(30 << 20)
