"""The production engine, fed from a data set. Every evaluation teaches it through this class."""

from streamrec.engine.engine import Engine
from streamrec.engine.log import Log
from streamrec.evaluation.data import Dataset
from streamrec.models.settings import ModelSettings

FIRST_SAMPLES, _SAMPLES_PER_LOG, _FEWEST_SAMPLES = 9000, 80_000, 8
_GROWTH_UNTIL_SETTLED = 1.01


class Learner:
    def __init__(self, data: Dataset, settings: ModelSettings, *, tuning: bool = False) -> None:
        """With `tuning`, blend learns its weights as it would in a consumer."""
        self.data, self._tuning, self._due = data, tuning, 0.0
        self.engine = Engine(settings, Log(data.users, data.items))
        self.learned = self._settled_at = 0

    def learn(self, stop: int) -> None:
        """Feeds the engine the events up to that place, in time order."""
        if stop > self.learned:
            events = self.data.events.take(slice(self.learned, stop))
            if not self.learned:
                self.engine.add_learning(events, FIRST_SAMPLES * self._tuning)
            else:
                self.engine.add(events, samples=self._samples_among(stop - self.learned))
            self.learned = stop
            # A consumer keeps finding the neighbours' thresholds, which samples go by.
            if self._tuning and stop > self._settled_at * _GROWTH_UNTIL_SETTLED:
                self.engine.derived.settle_thresholds()
                self._settled_at = stop

    def _samples_among(self, events: int) -> int:
        """A fixed share of the events, and not a share of the time, so that runs repeat."""
        self._due += events * self._tuning * _SAMPLES_PER_LOG / len(self.data)
        samples = min(int(self._due), events) if self._due >= _FEWEST_SAMPLES else 0
        self._due = min(self._due - samples, _FEWEST_SAMPLES)
        return samples

    def retune(self, settings: ModelSettings) -> None:
        """Changes the settings, and counts again only if the counts depend on the change."""
        if settings == self.engine.settings:
            return
        if _counted_by(settings) == _counted_by(self.engine.settings):
            self.engine.retune(settings)
        else:
            self.engine = Engine(settings, Log(self.data.users, self.data.items))
            learned, self.learned = self.learned, 0
            self.learn(learned)


def _counted_by(settings: ModelSettings) -> tuple[object, ...]:
    return settings.max_history, settings.retain, settings.trending
