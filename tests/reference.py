"""The models by brute force, straight from their definitions, on a plain set of events."""

import math
import re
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


def best(scores, count, role="item"):
    """The highest scores; equal ones go by the id's hash."""
    order = sorted(scores, key=lambda item: (-scores[item], int(id_hashes([item], role)[0])))
    return {item: scores[item] for item in order[:count]}


def scaled(scores, factor):
    return {item: score * factor for item, score in scores.items()}


def stepped(rows, decay):
    total = Counter()
    for back, row in enumerate(rows):
        total.update(scaled(row, decay**back))
    return total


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
        self.transitions, self.trend = cache(self._transitions), cache(self._trend)
        self.siblings, self._sequence = cache(self.siblings), cache(self._sequence)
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

    def recent(self, user):
        scores, newest = Counter(), self.history[user][::-1][: len(self.window[user])]
        for back, source in enumerate(newest):
            scores.update(scaled(self.neighbour_row(source), self.settings.recent.decay**back))
        return self.unseen(user, scores)

    def next(self, user):
        scores, settings = Counter(), self.settings.next
        for back, source in enumerate(self.history[user][::-1][: settings.steps]):
            scores.update(scaled(self.transitions(source, "next"), settings.decay**back))
        return self.unseen(user, scores)

    def trending(self, user):
        name = self.settings.trending.time_constant
        if not name:
            totals = {name: sum(self.trend(name).values()) for name in TIME_CONSTANTS}
            name = min(
                (name for name in totals if totals[name] >= min(1000, totals["1y"] / 20)),
                key=TIME_CONSTANTS.get,
            )
        return self.unseen(user, self.trend(name))

    def blend(self, user):
        """For pinned weights, on logs small enough that no chart is cut short."""
        pinned, situation = self.settings.blend.weights, self._situation(user)
        charts = {"popular": {item: len(self.owners[item]) for item in self.items}}
        charts |= {name: self.trend(name) for name in TIME_CONSTANTS}
        signals = {f"trending_{name}": charts[name] for name in TIME_CONSTANTS}
        signals |= {"popular": charts["popular"], **self._row_signals(user)}
        for name in ("timepop", "lookalike", "lookalike_next", "circle"):
            signals[name] = getattr(self, name)(user)
        scores = Counter()
        for name, signal in signals.items():
            terms = (pinned.get(name + term, 1) ** share for term, share in situation.items())
            weight = pinned.get(name, 0) * math.prod(terms)
            scores.update(scaled(signal, weight / (sum(signal.values()) or 1)))
        boosts = {
            chart: {item: 1 + value / offset for item, value in charts[chart].items()}
            for chart, offset in (("popular", 1), ("1d", 0.3), ("14d", 1), ("60d", 1))
        }
        boosts["siblings"] = {item: math.exp(signals["siblings"][item]) for item in self.items}
        for name, boost in boosts.items():
            terms = {"": 1, **situation}.items()
            power = sum(pinned.get(f"boost_{name}{term}", 0) * share for term, share in terms)
            scores = {item: score * boost[item] ** power for item, score in scores.items()}
        return self.unseen(user, scores)

    def siblings(self, item):
        def natural(name):
            runs = re.findall("[0-9]+|[^0-9]", name)
            return [("0", len(run), run) if "0" <= run[0] <= "9" else (run,) for run in runs]

        order = sorted(self.items, key=natural)
        away = {other: abs(n - order.index(item)) for n, other in enumerate(order)}
        return {other: steps**-0.5 for other, steps in away.items() if 0 < steps <= 10}

    def circle(self, user):
        shared, sums = Counter(), Counter()
        for item in self.history[user][-20:]:
            others = set(self._timeline(item)[-60:]) - {user}
            shared.update(dict.fromkeys(others, int(2**16 * (len(self.owners[item]) + 3) ** -0.3)))
        for other, amount in shared.items():
            closeness = amount**1.5 / len(self.window[other]) ** 0.5
            for item in self._sequence(other)[-4:]:
                weeks = (self.now - self.window[other][item]) / (7 * DAY)
                sums[item] += int(closeness / (1 + weeks)) + 1
        return best(self.unseen(user, sums), 30)

    def lookalike(self, user):
        sums = Counter()
        for _, like, near in self._lookalikes(user):
            sums.update({i: like * round(2**16 * 0.88 ** abs(steps)) for i, steps in near.items()})
        return best(self.unseen(user, sums), 30)

    def lookalike_next(self, user):
        history, hers = self.history[user][::-1], self._weighed(user, 0.95, 60e6, 0.5)
        sums = Counter()
        for other, _, near in self._lookalikes(user):
            anchor, times = min(near, key=lambda item: abs(near[item])), self.window[other]
            shifts = {
                item: near[item] - (history.index(anchor) - history.index(item))
                for item in hers.keys() & near.keys()
            }
            match = sum(hers[i] * round(2**16 * 0.8 ** abs(shift)) for i, shift in shifts.items())
            for item, steps in near.items():
                share = 0.85 ** abs(steps) * (0.3 if steps < 0 else 1)
                share /= (1 + abs(times[item] - times[anchor]) / 30e6) ** 0.5
                sums[item] += int(match**3 / 2**64 * share) + 1
        return best(self.unseen(user, sums), 20)

    def _situation(self, user):
        history = self.history[user]
        idle = (self.now - max(self.times[user][history[-1]])) / 1e6
        length = max(low for low in (1, 2, 3, 5, 10, 30) if low <= len(history))
        levels = ((120, 1.0), (900, 0.8), (3600, 0.45), (21600, 0.15), (math.inf, 0.0))
        users = len(self.owners[history[-1]])
        return {
            ".short": 1 / (1 + length / 3) - 0.5,
            ".active": max(level for end, level in levels if idle < end) - 0.5,
            ".common": -0.5 if users < 10 else 0 if users < 100 else 0.5,
        }

    def _row_signals(self, user):
        newest, settings = self.history[user][::-1][:12], self.settings.next
        signals = {"siblings": stepped(map(self.siblings, newest), 0.85)}
        for name, decay in (("pknn", 1), ("recent", 0.8), ("recent_last", 0.4)):
            signals[name] = stepped(map(self.neighbour_row, newest), decay)
        newest = newest[: settings.steps]
        times = [max(self.times[user][item]) for item in newest]
        by_clock = [1 / (1 + (times[0] - time) / 30e6) for time in times]
        for way, far, near in (
            ("next", settings.decay, 0.3),
            ("previous", settings.decay, 0.3),
            ("together", 0.9, 0.4),
        ):
            rows = [self.transitions(source, way) for source in newest]
            signals[way], signals[f"{way}_last"] = stepped(rows, far), stepped(rows, near)
            if way != "previous":
                signals[f"{way}_burst"] = stepped(map(scaled, rows, by_clock), 1)
            if way == "next":
                by_users = [(len(self.owners[item]) + 2) ** 0.7 for item in newest]
                signals["next_common"] = stepped(map(scaled, rows, by_users), 0.9)
        return signals

    def _weighed(self, user, decay, gap, fade):
        history = self.history[user][::-1]
        times = [max(self.times[user][item]) for item in history]
        return {
            item: int(2**16 * decay ** times.index(time) / (1 + (times[0] - time) / gap) ** fade)
            + (time < times[0])
            for item, time in zip(history[:20], times, strict=False)
        }

    def _lookalikes(self, user):
        """Each with her likeness, and the steps from the anchor to the items around it."""
        hers, near, room = self._weighed(user, 0.85, 1.8e9, 0.3), {}, 800
        for anchor in self.history[user][::-1][:8]:
            others = self._timeline(anchor)[::-1][: min(400, room)]
            room -= len(others)
            for other in set(others) - set(near) - {user}:
                order = self._sequence(other)
                away = {item: n - order.index(anchor) for n, item in enumerate(order)}
                near[other] = {item: steps for item, steps in away.items() if abs(steps) <= 20}
        likeness = {other: sum(hers.get(item, 0) for item in near[other]) for other in near}
        return [(other, like, near[other]) for other, like in best(likeness, 40, "user").items()]

    def _timeline(self, item):
        return sorted(
            self.owners[item], key=lambda user: (self.window[user][item], tie(user, item))
        )

    def _sequence(self, user):
        return sorted(
            self.window[user], key=lambda item: (self.window[user][item], tie(user, item))
        )

    def neighbour_row(self, source):
        rows = self.neighbours.items()
        return {target: -math.log(1 - row[source]) for target, row in rows if source in row}

    def _transitions(self, source, way):
        settings, sums = self.settings.next, Counter()
        users = self._timeline(source)[-settings.max_users :]
        for user in users:
            window, order = self.window[user], self._sequence(user)
            for place, item in enumerate(order):
                steps = (place - order.index(source)) * (-1 if way == "previous" else 1)
                if way == "together" and 0 < abs(steps) <= settings.steps:
                    gap = abs(window[item] - window[source]) + 1.8e9
                    sums[item] += int(0.9 ** (abs(steps) - 1) * 2**32 * 1.8e9 / gap) + 1
                elif 0 < steps <= settings.steps:
                    sums[item] += round(settings.decay ** (steps - 1) * 2**32)
        return best(scaled(sums, 1 / 2**32 / (len(users) + settings.shrink)), settings.keep)

    def _trend(self, name):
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
