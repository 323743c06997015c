import random
from datetime import UTC, datetime

import pytest

from streamrec.errors import InputError, SettingsError
from streamrec.events import text
from streamrec.events.times import TimeReader

MOMENT = datetime(2024, 3, 21, 17, 5, 9, tzinfo=UTC).timestamp()


def log(*times):
    return "user;item;time\n" + "".join(f"ana;tent;{time}\n" for time in times)


def seconds(*parts):
    return datetime(*parts, tzinfo=UTC).timestamp()


@pytest.mark.parametrize(
    "spelt",
    [
        "1711040709",
        "1711040709.0",
        "1711040709,0",
        "1,711,040,709",
        "1.711040709e9",
        "1711040709000",
        "1711040709000000",
        "1711040709000000000",
        "2024-03-21T17:05:09",
        "2024-03-21T17:05:09Z",
        "2024-03-21 19:05:09+02:00",
        "2024-03-21 17:05:09.000000000 UTC",
        "2024/3/21 17:05:09",
        "20240321170509",
        "21.03.2024 17:05:09",
        "3/21/24 5:05:09 PM",
        "21-Mar-2024 17:05:09",
        "March 21, 2024 5:05:09 pm",
        "Thu, 21 Mar 2024 17:05:09 GMT",
        "Thu Mar 21 17:05:09 UTC 2024",
        "Thu Mar 21 2024 18:05:09 GMT+0100 (Central European Standard Time)",
    ],
)
def test_spellings_of_one_moment(read, spelt):
    assert read(log(spelt)).events == [("ana", "tent", MOMENT)]


@pytest.mark.parametrize(
    ("spelt", "cause"),
    [
        ("", "missing"),
        ("soon", "not a date"),
        ("17:05", "not a date"),
        ("March 2024", "not a date"),
        ("2024-13-01", "not a date"),
        ("1.71104E+12", "spreadsheet"),
        ("2024-03-21 17:05:09 CST", "abbreviation"),
        ("-5", "before 1970"),
        ("1969-12-31", "before 1970"),
        ("2999-01-01", "future"),
        ("9" * 30, "future"),
    ],
)
def test_a_bad_time_costs_its_row(read, spelt, cause):
    result = read(log("2024-01-01", spelt))
    assert len(result.events) == 1
    assert cause in result.rejected[0].reason


def test_a_day_ahead_is_the_limit(read):
    now = round(datetime.now(UTC).timestamp())
    result = read(log(now + 86_000, now + 87_000))
    assert [time for *_, time in result.events] == [now + 86_000]


def test_toy_times_are_seconds(read, decode):
    assert [time for *_, time in read(log(0, 1, 2, 20240101)).events] == [0, 1, 2, 20240101]
    times = [0, 1.5, 20240101, "1970-01-01T00:00:02Z"]
    result = decode(*({"user": "a", "item": "b", "time": time} for time in times))
    assert [time for *_, time in result.events] == [0, 1.5, 20240101, 2]


def test_dates_without_separators(read):
    result = read(log(20240321, 20240101, 20241301))
    assert [time for *_, time in result.events] == [seconds(2024, 3, 21), seconds(2024, 1, 1)]


@pytest.mark.parametrize(("last", "month"), [("13/02/2024", 2), ("02/13/2024", 1)])
def test_the_last_row_decides_day_and_month_for_all(read, monkeypatch, last, month):
    monkeypatch.setattr(text, "BLOCK", 100)
    result = read(log(*["01/02/2024"] * 50, last))
    assert {time for *_, time in result.events[:-1]} == {seconds(2024, month, 3 - month)}


def test_day_and_month_are_never_guessed(read):
    with pytest.raises(InputError, match=r"'01/02/2024' \(log:3\) is ambiguous.*--time-format"):
        read(log("01/01/2024", "01/02/2024"))
    with pytest.raises(InputError, match="year-first"):
        read(log("24-01-15"))
    with pytest.raises(InputError, match=r"log:2.*log:3.*different orders"):
        read(log("13/02/2024", "02/13/2024"))
    with pytest.raises(InputError, match="excel or s"):
        read(log(45372.5))


def test_a_topic_cannot_tell_day_from_month(decode):
    message = {"user": "a", "item": "b", "time": "21/03/2024"}
    assert "day and month" in decode(message).rejected[0].reason
    assert decode(message, time_format="day-first").events[0][2] == seconds(2024, 3, 21)


@pytest.mark.parametrize(
    ("spelt", "settings", "expected"),
    [
        ("01/02/2024", {"time_format": "%d/%m/%Y"}, seconds(2024, 2, 1)),
        ("01/02/2024 10:00", {"time_format": "month-first"}, seconds(2024, 1, 2, 10)),
        ("45372.5", {"time_format": "excel"}, seconds(2024, 3, 21, 12)),
        ("19803", {"time_format": "days"}, seconds(2024, 3, 21)),
        ("1500", {"time_format": "ms"}, 1.5),
        ("2024-07-01 12:00", {"timezone": "Europe/Berlin"}, seconds(2024, 7, 1, 10)),
        ("2024-07-01 12:00Z", {"timezone": "Europe/Berlin"}, seconds(2024, 7, 1, 12)),
    ],
)
def test_settings_say_how_times_are_written(read, spelt, settings, expected):
    assert read(log(spelt), **settings).events[0][2] == expected


@pytest.mark.parametrize("settings", [{"time_format": "dd/mm/yyyy"}, {"timezone": "Mars/Base"}])
def test_wrong_settings_are_refused(read, settings):
    with pytest.raises(SettingsError):
        read(log(1), **settings)


def test_date_and_time_of_day_in_two_columns(read):
    assert read("Date,Time,User,Item\n21/03/2024,17:05:09,ana,tent\n").events[0][2] == MOMENT


def test_a_time_reads_the_same_in_any_batch():
    rng = random.Random(1)
    spellings = [
        lambda us: us,
        lambda us: us * 1000 + 999,
        lambda us: us / 1e6,
        lambda us: f"{us // 10**6}.{us % 10**6:06}",
        lambda us: (
            datetime.fromtimestamp(us // 10**6, UTC).replace(microsecond=us % 10**6).isoformat()
        ),
    ]
    reader = TimeReader(None, "UTC")
    for _ in range(200):
        times = [rng.randrange(2 * 10**14, 18 * 10**14) for _ in range(10)]
        chosen = rng.sample(spellings, rng.choice([1, 2]))
        assert reader.read([rng.choice(chosen)(time) for time in times])[0].tolist() == times
