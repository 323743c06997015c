"""How many events of a batch the writer can afford to score for blend."""

import time

# Of the process's processor time, which leaves a margin below a tenth.
_SHARE = 0.08
_MOST_SAVED = 0.25
_FEWEST, _MOST = 16, 512
# A smaller batch is of a live stream, whose events wait while it is sampled.
_LIVE_BATCH = 1000
# A new namespace may spend this many seconds ahead, to leave the starting weights behind soon.
_LOAN, _LOAN_SAMPLES = 0.6, 1500


class SampleBudget:
    def __init__(self) -> None:
        self._credit, self._counted_until = 0.0, time.process_time()
        self._seconds_per_sample = 0.002

    def samples(self, taken_so_far: int, events: int) -> int:
        now = time.process_time()
        self._credit = min(self._credit + _SHARE * (now - self._counted_until), _MOST_SAVED)
        self._counted_until = now
        credit = self._credit + _LOAN * (taken_so_far < _LOAN_SAMPLES)
        if credit <= 0:
            return 0
        most = _FEWEST if events < _LIVE_BATCH else _MOST
        return min(max(int(credit / self._seconds_per_sample), _FEWEST), most, events)

    def spend(self, seconds: float, samples: int) -> None:
        self._credit -= seconds
        if samples:
            self._seconds_per_sample += 0.3 * (seconds / samples - self._seconds_per_sample)
