"""Published logs, against a count that DuckDB makes without any of the reader's code."""

import duckdb
import pytest

from streamrec.events.logs import read_logs
from streamrec.events.settings import InputSettings

MOVIELENS = "delim = '::', header = false"
# The file, its user and item columns, DuckDB's options, and the settings that it needs.
LOGS = [
    ("amazon-2016/events.csv", "user_id", "item_id", "", {}),
    ("amazon-toys/reviews.tsv", "user_id", "item_id", "", {}),
    ("ml-1m/ratings.dat", "column0", "column1", MOVIELENS, {}),
    ("movietweetings/ratings.dat", "column0", "column1", MOVIELENS, {}),
    ("online-retail/online-retail.csv.gz", "CustomerID", "StockCode", "", {}),
    ("shapes/diginetica-item-views.csv", "user_id", "item_id", "nullstr = 'NA'", {}),
    ("shapes/groceries-ddmmyyyy.csv", "transaction_number", "items", "", {"user": "1"}),
    ("shapes/online-retail-one-day.csv", "CustomerID", "StockCode", "", {}),
    ("shapes/rees46-2019-Oct.csv", "user_id", "product_id", "ignore_errors = true", {}),
    (
        "shapes/rees46-no-header.csv",
        "column7",
        "column2",
        "header = false",
        {"user": "8", "item": "3", "time": "1"},
    ),
    ("timepop-splits/ml1m-test.tsv", "user", "item", "", {}),
    ("timepop-splits/ml1m-train.tsv", "user", "item", "", {}),
    ("timepop-splits/toys-test.tsv", "user", "item", "", {}),
    ("timepop-splits/toys-train.tsv", "user", "item", "", {}),
    ("yoochoose/clicks.tsv", "SessionId", "ItemId", "", {}),
]


def counted(path, settings):
    events, users, items = 0, set(), set()
    for batch in read_logs([path], InputSettings(**settings)):
        events += len(batch)
        users.update(batch.users)
        items.update(batch.items)
    return events, len(users), len(items)


@pytest.mark.parametrize(("name", "user", "item", "options", "settings"), LOGS)
def test_counts_agree(shared, name, user, item, options, settings):
    path = shared / "data" / name
    query = f"""
        SELECT count(*), count(DISTINCT u), count(DISTINCT i) FROM (
            SELECT "{user}" AS u, "{item}" AS i, *
            FROM read_csv(?, all_varchar = true{options and ", " + options})
        ) WHERE u IS NOT NULL"""
    assert counted(path, settings) == duckdb.execute(query, [str(path)]).fetchone()


def test_sessions_with_lists_of_events(shared):
    assert counted(shared / "data/shapes/otto-sessions.jsonl", {}) == (862, 20, 510)


def test_a_cut_off_last_line_costs_one_row(shared, outcome):
    result = outcome(read_logs([shared / "data/shapes/rees46-2019-Oct.csv"], InputSettings()))
    assert (len(result.events), len(result.rejected)) == (17_434, 1)
