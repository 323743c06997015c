"""The models by brute force, straight from their definitions, on a plain set of events."""

import math
from collections import Counter, defaultdict
from functools import cache

import numpy as np
from scipy.special import betaincinv

from streamrec.events.batch import DAY, EventBatch
from streamrec.models.signals import TIME_CONSTANTS
from streamrec.models.ties import id_hashes, pair_hash


def batch_of(events, **more):
    users, items, times = zip(*events, strict=True) if events else ((), (), ())
    return EventBatch(list(users), list(items), np.array(times, np.int64), **more)


@cache
def tie(one, other, role="user"):
    return int(pair_hash(id_hashes([one], role), id_hashes([other], "item"))[0])


def best(scores, count):
    """The highest scores; equal ones go by the item's hash."""
    order = sorted(scores, key=lambda item: (-scores[item], int(id_hashes([item], "item")[0])))
    return {item: scores[item] for item in order[:count]}


class Reference:
    def __init__(self, events, settings):
        self.settings = settings
        self.events = set(events)
        self.times = defaultdict(lambda: defaultdict(list))
        for user, item, time in self.events:
            self.times[user][item].append(time)
        self.users = sorted(self.times)
        self.items = sorted({item for _, item, _ in self.events})
        self.now = max((time for _, _, time in self.events), default=None)
        self.history = {
            user: sorted(had, key=lambda item: (max(had[item]), tie(user, item)))
            for user, had in self.times.items()
        }
        self.window = {
            user: {item: min(self.times[user][item]) for item in history[-settings.max_history :]}
            for user, history in self.history.items()
        }
        self.owners = {i: {u for u in self.users if i in self.window[u]} for i in self.items}
        self.neighbours = {item: self._neighbours(item) for item in self.items}

    def shared(self, item, other):
        return len(self.owners[item] & self.owners[other])

    def unseen(self, user, scores):
        return {i: s for i, s in scores.items() if s > 0 and i not in self.history.get(user, ())}

    def popular(self, user):
        return self.unseen(user, {item: len(self.owners[item]) for item in self.items})

    def pknn(self, user):
        alpha, scores = self.settings.pknn.alpha, {}
        for item in self.items:
            row, y = self.neighbours[item], self._y(item)
            caused = 1 - math.prod(1 - row[j] for j in self.window[user] if j in row)
            scores[item] = caused * (1 - y) / (1 - alpha * y) + y * (1 - alpha) / (1 - alpha * y)
        return self.unseen(user, scores)

    def precursors(self, user):
        overlap = Counter()
        for item, first in self.window[user].items():
            earlier = [v for v in self.owners[item] if self.window[v][item] < first]
            earlier.sort(key=lambda v: (self.window[v][item], tie(v, item)))
            overlap.update(earlier[-self.settings.max_precursors :])
        tau = self.settings.timepop.tau or sum(overlap.values()) / max(len(overlap), 1)
        return {other for other, count in overlap.items() if count >= tau}

    def timepop(self, user):
        scores = Counter()
        for other in sorted(self.precursors(user)):
            last = max(max(times) for times in self.times[other].values())
            for item, first in self.window[other].items():
                days = abs(self.now - 2 * last + first) / DAY
                scores[item] += math.exp(-self.settings.timepop.beta * days)
        return self.unseen(user, scores)

    def transitions(self, source, way):
        settings, sums = self.settings.next, Counter()
        for user in self.owners[source]:
            window = self.window[user]
            order = sorted(window, key=lambda item: (window[item], tie(user, item)))[::way]
            following = order[order.index(source) + 1 :][: settings.steps]
            for distance, item in enumerate(following):
                sums[item] += round(settings.decay**distance * 2**32)
        users = len(self.owners[source]) + settings.shrink
        return best({item: total / 2**32 / users for item, total in sums.items()}, settings.keep)

    def trend(self, name):
        return {
            item: sum(
                math.exp((self.window[user][item] - self.now) / TIME_CONSTANTS[name])
                for user in self.owners[item]
            )
            for item in self.items
        }

    def _y(self, item):
        return min(self.settings.pknn.c * len(self.owners[item]) / len(self.users), 0.99)

    def _neighbours(self, target):
        """x for each neighbour of the target."""
        p, y = self.settings.pknn, self._y(target)
        counts = {
            j: (r, len(self.owners[j]) - r)
            for j in self.items
            if j != target and (r := self.shared(target, j))
        }
        bounds = {j: betaincinv(r + p.a, s + p.b1, p.q) for j, (r, s) in counts.items()}
        row = {}
        for j in sorted(bounds, key=lambda j: (-bounds[j], tie(j, target, "item")))[: p.k]:
            r, s = counts[j]
            a, b = p.a - 1, p.b2 + s - 1
            c1, c2, c3 = (a + b + r) * (y - 1), (a + r) * (1 - y) - (a + b) * y, a * y
            row[j] = (-c2 - math.sqrt(c2**2 - 4 * c1 * c3)) / (2 * c1)
        return row
