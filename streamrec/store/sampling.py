"""How many events of a batch the writer can afford to score for blend."""

import time

# Of the process's processor time, which leaves a margin below a tenth.
_SHARE = 0.08
_MOST_SAVED = 0.25
_FEWEST, _MOST = 8, 256


class SampleBudget:
    def __init__(self) -> None:
        self._credit, self._counted_until = 0.0, time.process_time()
        self._seconds_per_sample = 0.005

    def samples(self) -> int:
        now = time.process_time()
        self._credit = min(self._credit + _SHARE * (now - self._counted_until), _MOST_SAVED)
        self._counted_until = now
        if self._credit <= 0:
            return 0
        return min(max(int(self._credit / self._seconds_per_sample), _FEWEST), _MOST)

    def spend(self, seconds: float, samples: int) -> None:
        self._credit -= seconds
        if samples:
            self._seconds_per_sample += 0.3 * (seconds / samples - self._seconds_per_sample)
