import json
import re

from streamrec import evaluate
from streamrec.models.registry import MODELS


def test_replay_prints_only_json_and_its_report_shows_staleness(cli, log, tmp_path):
    done = cli("replay", log, "--json", "--report", tmp_path / "report.html")
    found, page = json.loads(done.stdout), (tmp_path / "report.html").read_text()
    assert set(found["models"]) == set(MODELS)
    assert [part["refresh_every"] for part in found["staleness"]] == [1, 10, 100]
    low, high = found["models"]["pknn"]["intervals"]["ndcg@10"]
    assert found["models"]["popular"]["ndcg@10"] < low < found["models"]["pknn"]["ndcg@10"] < high
    assert found["against_best"]["popular"]["p"] < 0.001
    for title in ("Accuracy over time", "Accuracy against diversity", "The cost of staleness"):
        assert title in page
    assert f"{found['models']['pknn']['ndcg@10']:.4f}" in page
    assert not re.search(r"https?:|src=|href=|url\(|<script", page)


def test_evaluate_prints_the_figures_of_the_library(cli, log):
    done = cli("evaluate", log, "--split=leave-one-out", "--model=pknn", "-n5", "--relevant-from=3")
    figures = evaluate(log, "pknn", split="leave-one-out", n=5, relevant_from=3).models["pknn"]
    assert re.search(rf"pknn +{figures['ndcg@5']:.4f} ±", done.stdout)


def test_a_report_that_cannot_be_written_is_refused_before_the_work(cli, tmp_path):
    done = cli("replay", "missing.csv", "--report", tmp_path / "nowhere" / "report.html")
    assert done.returncode == 2
    assert "does not exist" in done.stderr


def test_names_stay_text_in_the_report(frame, tmp_path):
    evaluate(frame, {'<b class="x">mine': "pknn", "{{ 7 }}": "popular"}).write_report(
        tmp_path / "r"
    )
    page = (tmp_path / "r").read_text()
    assert '<b class="x">' not in page
    assert "&lt;b class=&#34;x&#34;&gt;mine" in page
    assert "{{ 7 }}" in page
