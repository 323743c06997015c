import csv
import io
import json

import pytest
from click.testing import CliRunner

from streamrec.cli import main
from tests.cases import START
from tests.serving.shop import BASKETS


@pytest.fixture
def run(shop):
    def run(*arguments, code=0, **options):
        arguments = [*map(str, arguments), *shop.options]
        result = CliRunner().invoke(main, arguments, catch_exceptions=False, **options)
        assert result.exit_code == code, result.output
        return result.stderr if code else result.stdout

    return run


def test_options_reach_the_reader(shop, run):
    shop.file_under("kit", "tent", "stove", "lamp", "mat", "kite")
    options = "--category kit --exclude lamp --include-seen --offset 1 -n 2 --json".split()  # noqa: SIM905
    options += [f"--candidate={item}" for item in ("tent", "lamp", "mat", "kite", "rope")]
    asked = {"category": "kit", "exclude": ["lamp"], "include_seen": True, "offset": 1, "n": 2}
    asked["candidates"] = ["tent", "lamp", "mat", "kite", "rope"]
    reader = shop.reader
    for command, expected in {
        "recommend dee --item kite": reader.recommend("dee", items=["kite"], **asked),
        "recommend --item mat --model popular": reader.recommend(model="popular", **asked),
        "similar stove": reader.similar("stove", **asked),
        "trending": reader.trending(**asked),
    }.items():
        assert json.loads(run(*command.split(), *options)) == expected.as_json()
        assert len(expected) == 2
    assert "tent" not in run("trending", "--user", "dee") + run("similar", "mat", "--user", "dee")


def test_an_empty_option_does_not_fall_back_on_another_namespace(shop, redis_url, namespace):
    arguments = ["forget", "ana", "--redis", redis_url, "--namespace", ""]
    result = CliRunner().invoke(main, arguments, env={"STREAMREC_NAMESPACE": namespace})
    assert "'' cannot be a namespace" in result.stderr
    assert shop.reader.history("ana")


def test_history(run):
    assert run("history", "cy", "-n", 2) == "mat\nlamp\n"
    assert json.loads(run("history", "nobody", "--json")) == {"items": []}


def test_mistakes_get_one_clear_line(run, tmp_path):
    assert "Name a USER" in run("recommend", code=2)
    assert "offset must be" in run("trending", "--offset", -1, code=1)
    assert "Cannot write" in run("export", "-o", tmp_path / "missing" / "lists.csv", code=1)
    assert "Cannot read" in run("catalogue", "load", tmp_path / "missing.csv", code=1)
    assert "Give --title" in run("catalogue", "set", "tent", code=2)


def test_export_as_json_lines(shop, run):
    lines = list(map(json.loads, run("export", "-n", 2).splitlines()))
    assert {line.pop("user"): line for line in lines} == {
        user: shop.reader.recommend(user, 2).as_json() for user in BASKETS
    }
    chosen = run("export", "dee", "nobody").splitlines()
    assert [json.loads(line)["user"] for line in chosen] == ["dee", "nobody"]


def test_ids_stay_text_in_a_spreadsheet(shop, run, tmp_path):
    ids = ["=1+1", "+1+1", "-1+1", "@SUM(1)", "-5", 'a;=1,"b"\nc']
    shop.ingest([(id_, id_, START) for id_ in ids])
    run("export", "-n", 20, "-o", tmp_path / "lists.CSV")
    rows = list(csv.DictReader(io.StringIO((tmp_path / "lists.CSV").read_text())))
    safe = {"'" + id_ for id_ in ids[:4]} | set(ids[4:])
    assert {row["user"] for row in rows} == safe | set(BASKETS)
    assert [int(row["rank"]) for row in rows if row["user"] == "dee"] == list(range(1, 12))
    assert {row["item"] for row in rows} >= safe


def test_a_failed_export_leaves_the_old_file(shop, run, tmp_path):
    (path := tmp_path / "lists.jsonl").write_text("yesterday")
    shop.client.unlink(*shop.client.keys(f"{shop.namespace}:*:head"))
    assert "is empty" in run("export", "-o", path, code=1)
    assert [(each.name, each.read_text()) for each in tmp_path.iterdir()] == [
        ("lists.jsonl", "yesterday")
    ]


def test_load_hide_show_set_and_get(run):
    file = "item,title,categories\nmat,Thin \x1b[1m mat,Sleep|Sale\nlamp,Lamp,Light\n"
    assert run("catalogue", "load", "-", input=file) == "Loaded 2 items.\n"
    assert "Thin \\x1b[1m mat" in run("recommend", "dee", "--category", "Sale")
    assert run("catalogue", "hide", "mat") == "Hid 1 item.\n"
    run("catalogue", "load", "-", input=file)
    assert "mat" not in run("recommend", "dee")
    run("catalogue", "show", "mat")
    assert "mat" in run("recommend", "dee")
    run("catalogue", "set", "lamp", "--category", "A", "--category", "B")
    assert json.loads(run("catalogue", "get", "lamp", "tent", "--json")) == {
        "lamp": {"title": "Lamp", "categories": ["A", "B"], "hidden": False}
    }
    assert run("catalogue", "get", "lamp").split()[4:] == ["lamp", "no", "A|B", "Lamp"]
