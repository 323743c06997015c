"""The production engine, fed from a data set. Every evaluation teaches it through this class."""

from streamrec.engine.engine import Engine
from streamrec.engine.log import Log
from streamrec.evaluation.data import Dataset
from streamrec.models.settings import ModelSettings


class Learner:
    def __init__(self, data: Dataset, settings: ModelSettings) -> None:
        self.data = data
        self.engine = Engine(settings, Log(data.users, data.items))
        self.learned = 0

    def learn(self, stop: int) -> None:
        """Feeds the engine the events up to that place, in time order."""
        if stop > self.learned:
            self.engine.add(self.data.events.take(slice(self.learned, stop)))
            self.learned = stop

    def retune(self, settings: ModelSettings) -> None:
        """Changes the settings, and counts again only if the counts depend on the change."""
        if settings == self.engine.settings:
            return
        if _counted_by(settings) == _counted_by(self.engine.settings):
            self.engine.settings = settings
            self.engine.derived.retune(settings)
        else:
            self.engine = Engine(settings, Log(self.data.users, self.data.items))
            learned, self.learned = self.learned, 0
            self.learn(learned)


def _counted_by(settings: ModelSettings) -> tuple[object, ...]:
    return settings.max_history, settings.retain, settings.trending
