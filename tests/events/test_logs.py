import csv
import gzip
import io
import json
import random
import tracemalloc
from datetime import datetime

import duckdb
import pytest

from streamrec.errors import InputError
from streamrec.events import jsonlogs, text
from streamrec.events.logs import read_frame, read_logs
from streamrec.events.settings import InputSettings

EVENTS = [
    ("007", "café", 1_700_000_000),
    ("zoë", "tent", 1_700_000_060),
    ("12", "€", 1_700_000_120),
]
ROWS = "".join(f"{user},{item},{time}\n" for user, item, time in EVENTS)
CLEAN = "user,item,time\n" + ROWS
OBJECTS = [{"userId": user, "product_id": item, "ts": time} for user, item, time in EVENTS]
LINES = "".join(json.dumps(each) + "\n" for each in OBJECTS)
SAVED = {
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",", "  "),
    "padding": CLEAN.replace(",", " , "),
    "quotes": '"' + CLEAN.replace(",", '","').replace("\n", '"\n"')[:-1],
    "bom": CLEAN.encode("utf-8-sig"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16-be": CLEAN.encode("utf-16-be"),
    "windows-1252": CLEAN.encode("cp1252"),
    "title": "Items by user, over time\nExported,2024-01-01,\n\n" + CLEAN,
    "sep-line": "sep=;\n" + CLEAN.replace(",", ";"),
    "empty-rows": CLEAN.replace("\n", "\n\n,,\n"),
    "trailing-separator": "user,item,time\n" + ROWS.replace("\n", ",\n"),
    "repeated-header": CLEAN + "user,item,time\n",
    "no-last-newline": CLEAN.strip(),
    "no-header": ROWS,
    "usual-names": "Customer ID,product_id,Event Time (UTC)\n" + ROWS,
    "movielens": "".join(f"{user}::{item}::5::{time}\n" for user, item, time in EVENTS),
    "u.data": "".join(f"{user}\t{item}\t3\t{time}\n" for user, item, time in EVENTS),
    "gzip": gzip.compress(CLEAN.encode()),
    "json-lines": LINES,
    "json-lines-utf-16": LINES.encode("utf-16"),
    "json-array": json.dumps(OBJECTS),
    "json-array-indented": json.dumps(OBJECTS, indent=2),
    "json-objects-indented": "\n".join(json.dumps(each, indent=2) for each in OBJECTS),
    "json-wrapped": json.dumps({"data": OBJECTS}),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_log_as_people_save_it_reads_like_the_clean_one(read, form):
    result = read(SAVED[form])
    assert (result.events, result.rejected) == (EVENTS, [])


def test_columns_by_name_position_and_fallback(read):
    log = "Report\nWho,Guest,What,When\n,g1,tent,5\nana,g2,stove,6\n"
    result = read(log, user="who|guest", item="3", time=4)
    assert result.events == [("g1", "tent", 5), ("ana", "stove", 6)]


@pytest.mark.parametrize(
    ("content", "settings", "message"),
    [
        ("user_id,CustomerID,item,time\n1,2,3,4\n", {}, "user_id and CustomerID could.*--user"),
        ("who,item,time\n1,2,3\n", {}, "--user from who, item, time"),
        ("user,item\n1,2\n", {}, "--time from user, item"),
        ("1,2,5\n3,4,1\n", {}, r"--user from column 1 \(1\)"),
        (CLEAN, {"item": "sku"}, "--item sku names no column.*user, item, time"),
        (CLEAN, {"item": "4"}, "--item 4 names no column"),
        (ROWS, {"user": "2"}, "both user and item"),
        ("user,item,time\nNA,b,1\n", {}, "no row is usable.*user is missing.*log:2"),
        ("user,item,time,type\na,b,1,view\n", {"events": ("buy",)}, r"input.events.*\(view\)"),
        ("user,item,time\n", {}, "no rows"),
        ("", {}, "empty"),
        ("[]", {}, "empty"),
        (b"PK\3\4...", {}, "zip archive"),
        (b"PAR1...", {}, "not readable Parquet"),
        (gzip.compress(CLEAN.encode())[:-10], {}, "ended before"),
        (json.dumps(OBJECTS, indent=1).replace('"tent"', "tent"), {}, "line 7 is broken"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_a_log_that_cannot_be_read_names_the_cause(read, content, settings, message):
    with pytest.raises(InputError, match=message):
        read(content, **settings)


def test_every_file_is_mapped_before_the_first_batch(tmp_path):
    (tmp_path / "good").write_text(CLEAN)
    with pytest.raises(InputError, match="absent: No such file"):
        next(read_logs([tmp_path / "good", tmp_path / "absent"], InputSettings()))


def test_several_files_and_standard_input(tmp_path, monkeypatch, outcome):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(SAVED["gzip"])))
    (tmp_path / "a").write_text(LINES)
    said = []
    result = outcome(read_logs([tmp_path / "a", "-"], InputSettings(), notify=said.append))
    assert result.events == EVENTS * 2
    assert said[0].endswith("a: user = userId, item = product_id, time = ts")
    assert said[1] == "stdin: user = user, item = item, time = time"


def test_bad_rows_are_set_aside_with_their_lines(read):
    result = read('Title\nuser,item,time\na,"x\ny",1\n\nNA,x,2\nb,x\nc,"x,3\nd,x,4,5\ne,x,6\n')
    assert result.events == [("a", "x\ny", 1), ("e", "x", 6)]
    assert [(each.position, each.content) for each in result.rejected] == [
        ("log:6", "NA,x,2"),
        ("log:7", "b,x"),
        ("log:8", 'c,"x,3'),
        ("log:9", "d,x,4,5"),
    ]


@pytest.mark.parametrize("rows", [1, 5, 50])
def test_a_plain_start_is_not_taken_for_windows_1252(read, monkeypatch, rows):
    start = "Customer ID;SKU;Date\n" + "17850.0;tent;13/01/2024\n" * rows
    monkeypatch.setattr(text, "_SAMPLE", len(start))
    assert read(start + "zoë;tent;13/01/2024\n").events[-1][0] == "zoë"


def test_bytes_that_do_not_decode_cost_only_a_row_whose_id_they_are_in(read):
    result = read(b"user,item,time,note\na,x,1,\xe9\n\xe9,x,2,\n", encoding="utf-8")
    assert result.events == [("a", "x", 1)]
    assert "input.encoding" in result.rejected[0].reason


@pytest.mark.parametrize(
    "content", [LINES + '{"userId": "a', json.dumps(OBJECTS)[:-1] + ',\n\n\n{"a']
)
def test_a_cut_off_json_log_costs_one_row(read, content):
    result = read(content)
    assert (result.events, [each.position for each in result.rejected]) == (EVENTS, ["log:4"])


def test_an_endless_line_costs_one_row(read):
    result = read("user,item,time\n" + "x" * 10_000_000 + "\n" + ROWS)
    assert result.events == EVENTS
    assert "8 MiB" in result.rejected[0].reason


def test_event_types_and_removals_in_a_log(read):
    log = "user,item,time,event_type\na,x,1,Buy\na,,2,view\na,x,3,return\n"
    result = read(log, events=("buy",), removals=("return",))
    assert vars(result) == {
        "events": [("a", "x", 1)],
        "removals": [("a", "x", 3)],
        "rejected": [],
        "ignored": 1,
    }


@pytest.mark.parametrize("seed", range(20))
def test_rows_read_back_as_written_wherever_blocks_end(read, monkeypatch, seed):
    rng = random.Random(seed)
    for module in (text, jsonlogs):
        monkeypatch.setattr(module, "BLOCK", rng.randrange(80, 300))
    fills = ["", "", "", ",", '"', "\n", ";\n\n", "}"][: rng.choice([3, 5, 8])]
    events = [(f"u{n}", f"a{rng.choice(fills)}b", n) for n in range(100)]
    stream = io.StringIO()
    csv.writer(stream).writerows([("user", "item", "time"), *events, ("", "x", 1)])
    result = read(stream.getvalue())
    assert result.events == events
    assert [each.position for each in result.rejected] == [
        f"log:{stream.getvalue().count(chr(10))}"
    ]
    objects = [dict(zip(("user", "item", "time"), event, strict=True)) for event in events]
    assert read(json.dumps(objects, indent=rng.choice([None, 1]))).events == events


def test_memory_does_not_grow_with_the_log(tmp_path, monkeypatch):
    monkeypatch.setattr(text, "BLOCK", 10_000)
    peaks = []
    for rows in (5_000, 5_000, 50_000):
        (tmp_path / "log").write_text("".join(f"u{n},i{n},1700000000\n" for n in range(rows)))
        tracemalloc.start()
        batches = read_logs([tmp_path / "log"], InputSettings(encoding="utf-8"))
        assert sum(map(len, batches)) == rows
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.5 * peaks[1]


@pytest.mark.parametrize("form", ["movielens", "json"])
def test_ratings_come_only_when_asked_for(tmp_path, form):
    rated = json.dumps([each | {"rating": 5} for each in OBJECTS])
    (tmp_path / "log").write_text(SAVED.get(form, rated))
    (tmp_path / "plain").write_text(CLEAN)
    paths = [tmp_path / "log", tmp_path / "plain"]
    with_ratings, without = read_logs(paths, InputSettings(), ratings=True)
    assert (with_ratings.ratings.tolist(), without.ratings) == ([5, 5, 5], None)
    assert next(read_logs(paths, InputSettings())).ratings is None


def write_parquet(path, query):
    scratch = path.parent / "scratch.parquet"
    duckdb.sql(query).write_parquet(str(scratch))
    scratch.rename(path)


@pytest.mark.parametrize("name", ["a*.parquet", "a[b].parquet", "a?'; --", "a\\b", "a{b,c}", "s3:"])
def test_a_parquet_file_name_is_only_a_name(tmp_path, outcome, name):
    write_parquet(tmp_path / "ab.parquet", "SELECT 'other' AS user, 'x' AS item, 1 AS time")
    write_parquet(
        tmp_path / name,
        """SELECT * FROM (VALUES (17850::DOUBLE, '007', to_timestamp(5), 1), (NULL, 'x', NULL, 2))
        AS t("User ID", item, time, "odd"" name")""",
    )
    result = outcome(read_logs([tmp_path / name], InputSettings()))
    assert result.events == [("17850", "007", 5)]
    assert result.rejected[0].position.endswith(f"{name}:2")


def test_nested_parquet(tmp_path, outcome):
    write_parquet(
        tmp_path / "export",
        """SELECT 'purchase' AS event_name, NULL AS user_id, 'p1' AS user_pseudo_id, 1 AS log,
        1700000000000000 AS event_timestamp, [{item_id: 'a'}, {item_id: 'b'}] AS items""",
    )
    result = outcome(read_logs([tmp_path / "export"], InputSettings(preset="ga4")))
    assert result.events == [("p1", "a", 1.7e9), ("p1", "b", 1.7e9)]


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_frames(library, outcome):
    frame = pytest.importorskip(library).DataFrame(
        {
            "CustomerID": [17850.0, None, 3.0],
            "sku": ["007", "x", "y"],
            "date": [datetime(1970, 1, 2), datetime(1970, 1, 3), None],
        }
    )
    result = outcome(read_frame(frame, InputSettings()))
    assert result.events == [("17850", "007", 86_400)]
    assert [each[:2] for each in result.rejected] == [
        ("the user is missing", "frame:2"),
        ("the time is missing", "frame:3"),
    ]
