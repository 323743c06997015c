"""How the consumer divides its time between new events and refreshing derived state."""

_BACKLOG_SHARE = 0.1
_PAUSE_AFTER = 0.2
# A refresh cannot be interrupted, so its length is the longest that a new event waits for it.
_LIVE_SLICE = 0.005
_LONG_SLICE = 0.05


class Pacer:
    """Times are seconds on one monotonic clock."""

    def __init__(self, live_share: float) -> None:
        self._live_share = live_share
        self._last_events = self._last_refresh_end = float("-inf")
        self._last_refresh_took = 0.0
        self._backlog = False

    def events_came(self, now: float, backlog: bool) -> None:
        self._last_events, self._backlog = now, backlog

    def refreshed(self, start: float, end: float) -> None:
        self._last_refresh_took, self._last_refresh_end = end - start, end

    def refresh_due_in(self, now: float) -> float:
        share = min(self._live_share, _BACKLOG_SHARE) if self._backlog else self._live_share
        rested = self._last_refresh_end + self._last_refresh_took * (1 / share - 1)
        return max(min(rested, self._last_events + _PAUSE_AFTER) - now, 0.0)

    def refresh_length(self, now: float) -> float:
        """The longer the stream has been quiet, the less likely a long slice delays an event."""
        if self._backlog:
            return _LONG_SLICE
        return min(max((now - self._last_events) / 50, _LIVE_SLICE), _LONG_SLICE)
