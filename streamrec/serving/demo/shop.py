"""A made-up shop whose customers have interests, buy things in sequence, and follow fashions."""

import random
from dataclasses import dataclass

import numpy as np

from streamrec.events.batch import DAY, EventBatch

# Each department lists its goods in the order in which people tend to come to them.
_GOODS = {
    "camping": "tent, sleeping bag, sleeping mat, camp stove, gas canister, cook set, head torch, "
    "water filter, camp chair, cool box, tarp, hammock, lantern, fire steel, dry bag, axe",
    "hiking": "hiking boots, wool socks, daypack, rain jacket, water bottle, trail map, compass, "
    "trekking poles, gaiters, fleece, first aid kit, sun hat, binoculars, flask, crampons, ice axe",
    "cycling": "road bike, helmet, bike lock, bike lights, floor pump, inner tube, tyre levers, "
    "multi-tool, padded shorts, cycling gloves, bottle cage, mudguards, panniers, chain oil, "
    "bike computer, repair stand",
    "running": "running shoes, running socks, running shorts, sports watch, earbuds, phone belt, "
    "energy gels, foam roller, reflective vest, running cap, hydration vest, trail shoes, "
    "heart rate strap, massage ball, race belt, carbon racers",
    "coffee": "espresso machine, coffee beans, burr grinder, tamper, milk jug, espresso cups, "
    "coffee scale, knock box, descaler, pour-over cone, paper filters, gooseneck kettle, "
    "moka pot, travel mug, cold brew jar, bean roaster",
    "baking": "mixing bowl, bread flour, dried yeast, loaf tin, kitchen scale, dough scraper, "
    "proving basket, dutch oven, bread knife, cooling rack, rolling pin, cake tin, piping bags, "
    "stand mixer, pizza stone, grain mill",
    "gardening": "seed trays, potting soil, tomato seeds, watering can, trowel, garden gloves, "
    "plant labels, bamboo canes, twine, secateurs, plant food, garden hose, raised bed, "
    "compost bin, wheelbarrow, greenhouse",
    "photography": "camera body, kit lens, memory card, camera bag, spare battery, tripod, "
    "prime lens, lens cloth, polarising filter, camera strap, flash, card reader, "
    "telephoto lens, softbox, photo printer, photo paper",
    "guitar": "acoustic guitar, guitar picks, clip-on tuner, chord book, capo, guitar strap, "
    "spare strings, guitar stand, metronome, electric guitar, practice amp, jack cable, "
    "overdrive pedal, looper pedal, audio interface, studio headphones",
    "painting": "sketchbook, pencil set, putty eraser, watercolour set, brush set, "
    "watercolour paper, mixing palette, masking tape, fineliners, easel, canvas, acrylic paints, "
    "palette knife, varnish, oil paints, picture frame",
}
DEPARTMENTS = {name: goods.split(", ") for name, goods in _GOODS.items()}
_NEXT_INTEREST = {
    "camping": "hiking",
    "hiking": "photography",
    "cycling": "running",
    "running": "hiking",
    "coffee": "baking",
    "baking": "gardening",
    "gardening": "painting",
    "photography": "painting",
    "guitar": "coffee",
    "painting": "guitar",
}
_NAMES = ["ana", "ben", "cho", "dee", "eli", "fay", "gus", "ida", "kai", "lea", "raj", "tia"]
_ALL_GOODS = [good for goods in DEPARTMENTS.values() for good in goods]
_CUSTOMERS_AT_ONCE = 60
_MOST_CUSTOMERS = 20_000
_EVENTS_PER_FASHION = 2_500


@dataclass
class _Customer:
    name: str
    department: str
    shelf: int
    purchases_left: int


class Shop:
    """An endless stream of purchases, the same for the same seed."""

    def __init__(self, seed: int = 7) -> None:
        self._random = random.Random(seed)
        self._arrivals = self._sold = 0
        self._fashion = ""
        self._present = [self._arrive() for _ in range(_CUSTOMERS_AT_ONCE)]

    def history(self, end: int, count: int = 12_000) -> EventBatch:
        """The month before `end`."""
        return self.purchases(count, end - 30 * DAY, end)

    def purchases(self, count: int, start: int, end: int) -> EventBatch:
        """The next purchases, spread evenly over the time after `start`."""
        sales = [self._sell() for _ in range(count)]
        times = start + np.arange(1, count + 1) * ((end - start) // max(count, 1))
        return EventBatch([user for user, _ in sales], [item for _, item in sales], times)

    def _sell(self) -> tuple[str, str]:
        if self._sold % _EVENTS_PER_FASHION == 0:
            self._fashion = self._random.choice(_ALL_GOODS)
        self._sold += 1
        place = self._random.randrange(_CUSTOMERS_AT_ONCE)
        customer = self._present[place]
        customer.purchases_left -= 1
        if not customer.purchases_left:
            self._present[place] = self._arrive()
        return customer.name, self._choose(customer)

    def _choose(self, customer: _Customer) -> str:
        whim = self._random.random()
        if whim < 0.04:
            return self._fashion
        if whim < 0.12:
            return self._random.choice(_ALL_GOODS)
        if whim < 0.2 or customer.shelf >= len(DEPARTMENTS[customer.department]):
            customer.department, customer.shelf = _NEXT_INTEREST[customer.department], 0
        item = DEPARTMENTS[customer.department][customer.shelf]
        customer.shelf += 1 + int(self._random.expovariate(1.1))
        return item

    def _arrive(self) -> _Customer:
        serial, name = divmod(self._arrivals % _MOST_CUSTOMERS, len(_NAMES))
        self._arrivals += 1
        return _Customer(
            name=f"{_NAMES[name]}-{serial + 1}",
            department=self._random.choice(list(DEPARTMENTS)),
            shelf=int(self._random.expovariate(0.4)),
            purchases_left=2 + int(self._random.expovariate(0.16)),
        )
