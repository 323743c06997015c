import json
from collections import Counter
from itertools import pairwise

import numpy as np
import pytest
from click.testing import CliRunner
from numba import njit

from streamrec.cli import main
from streamrec.serving.demo.shop import DEPARTMENTS, Shop
from streamrec.serving.demo.story import on_first_compilation


def demo(*arguments):
    return CliRunner().invoke(main, ["demo", *map(str, arguments)])


def test_her_list_follows_what_she_picks():
    steps = json.loads(demo("--json").stdout)["steps"]
    assert [step["acted_on"] for step in steps] == [None, "tent", "camp stove", "espresso machine"]
    _, camper, cook, barista = ([entry["item"] for entry in step["items"]] for step in steps)
    assert camper[0] in DEPARTMENTS["camping"]
    assert not {"tent", "camp stove"} & {*cook, *barista}
    assert set(barista) & set(DEPARTMENTS["coffee"])


def test_a_users_own_log_is_read_by_the_named_columns(tmp_path):
    log = tmp_path / "log.csv"
    rows = [f"{1_700_000_000 + 9 * u + i};i{i}\x1b;u{u}" for u in range(9) for i in range(u + 1)]
    log.write_text("\n".join(["a;b;c", *rows, "1700000000;i1;"]))
    done = demo(log, "--user", "c", "--item", "b", "--time", "a")
    assert done.exit_code == 0, done.output
    assert "User u5 starts" in done.stdout
    assert 'She picks "i5\\x1b"' in done.stdout
    assert "Learning 45 events" in done.stderr
    assert "Rows set aside: 1." in done.stderr


@pytest.mark.parametrize(("rows", "code"), [("", 1), ("ana,tent,1700000000", 0)])
def test_the_smallest_logs(tmp_path, rows, code):
    (tmp_path / "log.csv").write_text(f"user,item,time\n{rows}\n")
    done = demo(tmp_path / "log.csv")
    assert done.exit_code == code
    assert not isinstance(done.exception, Exception)


def test_only_a_real_compilation_is_announced():
    told, double = [], njit(lambda x: 2 * x)
    for _ in range(2):
        with on_first_compilation(lambda: told.append(True)):
            double(1)
    assert told == [True]


def test_the_shop_repeats_itself_and_sells_in_sequence():
    log = Shop().history(end=0)
    assert log.items == Shop().history(end=0).items
    assert (np.diff(log.times) > 0).all()
    sales = sorted(zip(log.users, log.times, log.items, strict=True))
    steps = Counter((a[2], b[2]) for a, b in pairwise(sales) if a[0] == b[0])
    assert steps["tent", "sleeping bag"] > 10 * (1 + steps["sleeping bag", "tent"])
