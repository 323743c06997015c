"""Times in their many spellings, as microseconds since the epoch."""

import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta, tzinfo
from itertools import repeat
from numbers import Real
from operator import sub
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import NDArray

from streamrec.errors import SettingsError
from streamrec.events.batch import DAY, SECOND
from streamrec.events.ids import all_text, is_missing, refuse_rounded
from streamrec.events.limits import Unusable

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
UNREAD = np.iinfo(np.int64).min
ORDERS = ("day-first", "month-first", "year-first")
# Microseconds in each unit, and the number that stands for 1970.
_UNITS = {
    "s": (SECOND, 0),
    "ms": (1_000, 0),
    "us": (1, 0),
    "ns": (0.001, 0),
    "days": (DAY, 0),
    "excel": (DAY, 25_569),
}
# An epoch number below these is in seconds, milliseconds or microseconds; above, in nanoseconds.
_MAGNITUDES = {"s": 10**11, "ms": 10**14, "us": 10**17, "ns": float("inf")}
_LONGEST = 100
_NO_VALUE = ("NaT", "<NA>")
_LAST_MILLISECOND = 253_402_300_799_999
_NUMBER = re.compile(r"[-+]?[0-9]+(?:[.,][0-9]*)?(?:[eE][-+]?[0-9]{1,2})?")
_GROUPED_NUMBER = re.compile(
    r"[0-9]{1,3}([,. '\u2019\xa0\u202f])[0-9]{3}(?:\1[0-9]{3})+([.,][0-9]+)?"
)
_COMPACT_DATE = re.compile(r"(?:19[7-9]|20[0-9])[0-9][01][0-9][0-3][0-9](?:[0-9]{4}|[0-9]{6}|\.0)?")
_SWAPPABLE = re.compile(
    r"(?<![0-9:./-])([0-9]{1,2})([-/. ]) ?([0-9]{1,2})\2 ?([0-9]{4}|[0-9]{2})(?![0-9:])"
)
_YEAR_FIRST = re.compile(r"^([0-9]{4})[/.年] ?([0-9]{1,2})[/.月] ?([0-9]{1,2})日?")
_BESIDE_OFFSET = re.compile(r" ?(?:UTC|GMT)(?=[-+][0-9])|(?<=[-+][0-9]{4}) \([\w ]+\)$")
_UNREADABLE = "is not a date or an epoch number: set --time-format"


class TimeReader:
    """Reads times as the settings say.

    `find_order` is asked once, at the first date whose day and month could be swapped.
    """

    def __init__(
        self, spelling: str | None, zone: str, find_order: Callable[[], str | None] = lambda: None
    ) -> None:
        self._unit = spelling if spelling in _UNITS else None
        self._order = spelling if spelling in ORDERS else None
        self._compact = spelling == "compact"
        self._format = None if self._unit or self._order or self._compact else spelling
        self._zone = _zone(zone)
        self._find_order = find_order
        if self._format:
            _check_format(self._format)

    def read(self, values: Sequence[Any]) -> tuple[NDArray[np.int64], dict[int, str]]:
        """The times, with UNREAD and a reason at the index of each value that is none."""
        times = self._read_alike(values)
        problems = {}
        known: dict[str, int] = {}
        for index in np.flatnonzero(times < 0).tolist():
            value = values[index]
            try:
                if type(value) is not str:
                    times[index] = self.one(value)
                    continue
                if value not in known:
                    known[value] = self.one(value)
                times[index] = known[value]
            except Unusable as problem:
                times[index] = UNREAD
                problems[index] = str(problem)
        return times, problems

    def one(self, value: object) -> int:
        try:
            time = self._any(value)
        except Unusable:
            raise
        except (ValueError, ArithmeticError):
            mismatch = f"does not match the format {self._format}"
            raise Unusable(mismatch if self._format else _UNREADABLE) from None
        if time < 0:
            raise Unusable("is before 1970")
        return min(time, 2**62)

    def _read_alike(self, values: Sequence[Any]) -> NDArray[np.int64]:
        """The fast way, for values of one kind. What it can't read is negative."""
        kinds = {str} if len(values) and all_text(values) else set(map(type, values))
        plain = not (self._format or self._compact)
        with suppress(ValueError, TypeError, OverflowError):
            if kinds == {datetime}:
                return self._moments(values)
            if plain and kinds == {str} and values[0][4:5] == "-":
                return self._moments(list(map(datetime.fromisoformat, values)))
            if plain and kinds == {str}:
                return self._numerals(values)
            if plain and kinds and kinds <= {int, float}:
                return self._epochs(np.array(values, np.float64 if float in kinds else np.int64))
        return np.full(len(values), UNREAD)

    def _numerals(self, values: Sequence[str]) -> NDArray[np.int64]:
        text = " ".join(values).encode()
        others = text.translate(None, b"0123456789.")
        if not all(values) or len(others) != len(values) - 1:
            raise ValueError
        whole = b"." not in text
        numbers = np.fromstring(text, np.int64, sep=" ") if whole else np.array(values, np.float64)
        times = self._epochs(numbers)
        for scale in () if self._unit else (1, 10**4, 10**6):
            # These may be dates written without separators.
            times[(numbers >= 19700101 * scale) & (numbers < 21000000 * scale)] = UNREAD
        return times

    def _moments(self, moments: Sequence[datetime]) -> NDArray[np.int64]:
        naive_is_utc = moments[0].tzinfo is None and self._zone is UTC
        epoch = EPOCH.replace(tzinfo=None) if naive_is_utc else EPOCH
        seconds = map(timedelta.total_seconds, map(sub, moments, repeat(epoch)))
        return np.rint(np.fromiter(seconds, np.float64) * SECOND).astype(np.int64)

    def _epochs(self, numbers: NDArray[Any]) -> NDArray[np.int64]:
        unit = self._unit or _unit_of(numbers.max())
        scale, zero = _UNITS[unit]
        alike = self._unit or _unit_of(numbers.min()) == unit
        exact = numbers.max() < (2**63 - 1 if numbers.dtype.kind == "i" else 2**53)
        if not (alike and exact and numbers.min() >= 0 and float(numbers.max()) * scale < 2**62):
            return np.full(len(numbers), UNREAD)
        scaled = numbers // 1_000 if unit == "ns" else (numbers - zero) * scale
        return np.rint(scaled).astype(np.int64) if scaled.dtype.kind == "f" else scaled

    def _any(self, value: object) -> int:
        # pandas has two more ways to say "no value".
        if is_missing(value) or (type(value) not in (str, int) and str(value) in _NO_VALUE):
            raise Unusable("is missing")
        if isinstance(value, datetime):
            return self._moment(value)
        if isinstance(value, date):
            return self._moment(datetime(value.year, value.month, value.day))
        if isinstance(value, bool) or not isinstance(value, str | Real):
            raise Unusable(_UNREADABLE)
        if self._format:
            return self._moment(datetime.strptime(str(value).strip(), self._format))
        if self._compact and not is_compact_date(str(value).strip()):
            raise Unusable("is not a date such as 20240131, as the other times are")
        if isinstance(value, str) or self._compact:
            return self._text(str(value).strip())
        return self._number(value)

    def _number(self, number: Any) -> int:
        unit = self._unit or _unit_of(number)
        scale, zero = _UNITS[unit]
        return int(number // 1_000) if unit == "ns" else round((number - zero) * scale)

    def _text(self, text: str) -> int:
        if len(text) > _LONGEST:
            raise Unusable(_UNREADABLE)
        if not self._unit and is_compact_date(text):
            return self._moment(_compact_date(text))
        refuse_rounded(text)
        if grouped := _GROUPED_NUMBER.fullmatch(text):
            text = text.replace(grouped[1], "")
        if _NUMBER.fullmatch(text):
            return self._number(int(text) if text.isdigit() else float(text.replace(",", ".")))
        return self._moment(_calendar(self._year_first(text)))

    def _year_first(self, text: str) -> str:
        if swappable := _SWAPPABLE.search(text):
            self._order = self._order or self._find_order()
            if not self._order:
                raise Unusable(
                    "could have its day and month swapped: "
                    "set --time-format to day-first or month-first"
                )
            return text.replace(swappable[0], _date(swappable, self._order).isoformat(), 1)
        if parts := _YEAR_FIRST.match(text):
            return date(*map(int, parts.groups())).isoformat() + text[parts.end() :]
        return text

    def _moment(self, moment: datetime) -> int:
        aware = moment if moment.tzinfo else moment.replace(tzinfo=self._zone)
        return (aware - EPOCH) // timedelta(microseconds=1)


def from_milliseconds(number: object) -> datetime | None:
    """For the times that Kafka and Debezium add, to which no time format applies."""
    if not isinstance(number, int) or number < 0:
        return None
    return EPOCH + timedelta(milliseconds=min(number, _LAST_MILLISECOND))


def date_orders(values: Iterable[object]) -> Iterable[tuple[int, dict[str, date]]]:
    """Each new date whose parts could be swapped: its index, and what it is in each order."""
    seen = set()
    latest = date.today() + timedelta(days=2)
    for index, value in enumerate(values):
        parts = isinstance(value, str) and _SWAPPABLE.search(value[:_LONGEST])
        if parts and parts[0] not in seen:
            seen.add(parts[0])
            readings = {}
            for order in ORDERS:
                with suppress(ValueError):
                    readings[order] = _date(parts, order)
            if readings.get("year-first", latest) > latest:
                del readings["year-first"]
            yield index, readings


def looks_like_time(text: str) -> bool:
    """Whether this is surely a date or a recent epoch number, and not an id or a name."""
    with suppress(Unusable):
        if _SWAPPABLE.search(text) or is_compact_date(text):
            return True
        return TimeReader(None, "UTC").one(text) >= 10**8 * SECOND
    return False


def is_compact_date(text: str) -> bool:
    with suppress(ValueError):
        return bool(_COMPACT_DATE.fullmatch(text) and _compact_date(text))
    return False


def _compact_date(text: str) -> datetime:
    return datetime.fromisoformat(f"{text[:8]}T{text[8:].removesuffix('.0') or '00'}")


def _unit_of(number: Any) -> str:
    for unit, limit in _MAGNITUDES.items():
        if number < limit:
            return unit
    return "ns"


def _date(parts: re.Match[str], order: str) -> date:
    first, second, third = parts[1], parts[3], parts[4]
    if order == "year-first" and (len(first) != 2 or len(third) != 2):
        raise ValueError
    year, month, day = {
        "day-first": (third, second, first),
        "month-first": (third, first, second),
        "year-first": (first, second, third),
    }[order]
    century = 0 if len(year) == 4 else 2000 if int(year) < 70 else 1900
    return date(century + int(year), int(month), int(day))


def _calendar(text: str) -> datetime:
    # dateutil would read GMT+0100 as POSIX does, with the sign turned round.
    text = re.sub(" ?(UTC|GMT)$", "Z", _BESIDE_OFFSET.sub("", text))
    with suppress(ValueError):
        return datetime.fromisoformat(text)
    if not re.search("[A-Za-z]{3}|[0-9]{4}-[0-9]{1,2}-[0-9]", text):
        raise Unusable(_UNREADABLE)
    if parts := re.match("([0-9]{4})-([0-9]+)-([0-9]+)", text):
        # dateutil would take a 13th month for the day.
        date(*map(int, parts.groups()))
    from dateutil import parser

    # It also fills in what the text lacks, which shows as a difference between two defaults.
    one, other = (
        parser.parse(text, default=datetime(2000 + n, n, n), tzinfos=_named_zone) for n in (1, 3)
    )
    if one != other:
        raise Unusable(_UNREADABLE)
    return one


def _named_zone(name: str | None, offset: int | None) -> int | None:
    if name and offset is None:
        raise Unusable("names its zone by an abbreviation, which is ambiguous: set --time-format")
    return offset


def _zone(name: str) -> tzinfo:
    try:
        return UTC if name == "UTC" else ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise SettingsError(
            f"Fix the setting input.timezone: {name!r} is no zone such as Europe/Berlin"
        ) from None


def _check_format(spelling: str) -> None:
    with suppress(ValueError, re.error):
        if datetime.strptime(EPOCH.strftime(spelling), spelling).year == EPOCH.year:
            return
    raise SettingsError(
        f"Fix --time-format: {spelling!r} is neither a strptime format with a year, such as "
        f"%d/%m/%Y, nor one of {', '.join([*ORDERS, *_UNITS, 'compact'])}"
    )
