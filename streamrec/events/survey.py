"""What only a whole log can tell about its times."""

from collections.abc import Iterable

from streamrec.events.ids import is_missing
from streamrec.events.limits import Unusable
from streamrec.events.times import ORDERS, date_orders, is_compact_date
from streamrec.events.validation import RawEvents

# The years 1995 to 2050 as a spreadsheet numbers their days; as seconds, some hours of 1970.
_SERIAL_DAYS = (34_700, 55_000)


def date_order(chunks: Iterable[RawEvents]) -> str:
    """The one order of day, month and year that all of a log's dates allow."""
    against: dict[str, str] = {}
    # An example for each pair of orders that read some date differently.
    differences: dict[tuple[str, str], str] = {}
    for raw in chunks:
        for at, readings in date_orders(raw.columns["time"]):
            for order in ORDERS if readings else ():
                if order not in readings:
                    against.setdefault(order, _example(raw, at))
            for one, day in readings.items():
                for other in readings:
                    if readings[other] != day:
                        differences.setdefault((one, other), _example(raw, at))
    allowed = [order for order in ORDERS if order not in against]
    if not allowed:
        raise Unusable(
            f"{against['month-first']} and {against['day-first']} put day and month in different "
            "orders: fix the file, or set --time-format to day-first or month-first"
        )
    for (one, other), example in differences.items():
        if one in allowed and other in allowed:
            raise Unusable(
                f"the date {example} is ambiguous, and no other row tells day from month: "
                f"set --time-format to {' or '.join(allowed)}, or to a format such as %d/%m/%Y"
            )
    return allowed[0]


def number_spelling(raw: RawEvents) -> str | None:
    """Small numbers are seconds, unless the first rows all look like dates."""
    texts = [str(value).strip() for value in raw.columns["time"][:1_000] if not is_missing(value)]
    numbers = [text.replace(",", ".") for text in texts]
    numbers = [text for text in numbers if text.replace(".", "", 1).isdecimal()]
    if not numbers or 2 * len(numbers) < len(texts):
        return None
    if all(_SERIAL_DAYS[0] <= float(text) < _SERIAL_DAYS[1] for text in numbers):
        raise Unusable(
            f"times such as {numbers[0]} could be a spreadsheet's days or seconds since 1970: "
            "set --time-format to excel or s"
        )
    if 2 * sum(map(is_compact_date, numbers)) > len(numbers):
        return "compact"
    return "s" if all(float(text) < 10**8 for text in numbers) else None


def _example(raw: RawEvents, at: int) -> str:
    return f"{raw.columns['time'][at][:40]!r} ({raw.locate(raw.origins[at])[0]})"
