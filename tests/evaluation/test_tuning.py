import json
import threading
import tomllib

import pytest

from streamrec import Reader, Recommender, StreamrecError, evaluate, tune
from streamrec.engine.engine import Engine
from streamrec.evaluation.spaces import SPACES
from streamrec.evaluation.tuning import read_config
from streamrec.models.registry import MODELS

POOR = {"pknn.k": 1}


def test_tuning_improves_on_poor_settings_and_reports_the_test_part(frame):
    tuned = tune(frame, "pknn", split="random", trials=8, settings=POOR)
    assert tuned.trials == 8
    assert tuned.validation["tuned"] > tuned.validation["start"]
    assert tuned.test["tuned"] > tuned.test["start"]
    for part, settings in (("start", POOR), ("tuned", tuned.settings)):
        result = evaluate(frame, "pknn", settings=settings)
        assert tuned.test[part] == result.models["pknn"]["ndcg@10"]


def test_the_test_part_has_no_say(frame):
    frame = frame.sort_values("time", ignore_index=True)
    changed = frame.assign(item=frame.item.where(frame.index < 0.8 * len(frame), frame.item + "x"))
    one, other = (tune(log, "pknn", trials=14, settings=POOR) for log in (frame, changed))
    assert (one.settings, one.validation) == (other.settings, other.validation)
    assert one.test["tuned"] > other.test["tuned"]


@pytest.mark.parametrize("model", ["pknn", "blend"])
def test_trials_reuse_the_counts(frame, monkeypatch, model):
    frame = frame[:300]
    added, add = [], Engine.add
    monkeypatch.setattr(Engine, "add", lambda *a, **k: added.append(a) or add(*a, **k))
    tune(frame, model, trials=1)
    for_one = len(added)
    tune(frame, model, trials=6)
    assert len(added) == 2 * for_one


def test_a_spent_budget_leaves_the_settings_as_they_were(frame):
    tuned = tune(frame, "pknn", budget=0.0001, settings=POOR)
    assert (tuned.trials, tuned.settings["pknn.k"]) == (1, 1)


@pytest.mark.parametrize(
    "model", [name for name in SPACES if name in MODELS or "k" in SPACES[name]]
)
def test_each_model_can_be_tuned(frame, model):
    tuned = tune(frame, model, trials=3, at="2024-02-01")
    assert tuned.test["tuned"] > (0 if model == "trending" else 0.2)
    assert bool(tuned.settings) == (model in MODELS)


def test_options_stay_fixed(frame):
    assert tune(frame, "pknn:k=1", trials=4).settings["pknn.k"] == 1


def test_a_model_without_settings_is_refused(frame):
    with pytest.raises(StreamrecError, match="nothing to tune"):
        tune(frame, "popular")


def test_the_config_keeps_what_it_had_and_applies_without_a_gap(
    cli, log, redis_url, namespace, tmp_path
):
    config = tmp_path / "streamrec.toml"
    config.write_text(f'# mine\nredis = "{redis_url}"\nnamespace = "{namespace}"\n[pknn]\nk = 1\n')
    assert "is empty" in cli("apply", "--config", config).stderr
    assert cli("ingest", log, "--config", config).returncode == 0
    tuning = cli("tune", log, "--model=pknn", "--trials=6", "--config", config, "-o", config)
    assert tuning.returncode == 0, tuning.stderr
    assert config.read_text().startswith("# mine\n")
    reader, done = Reader(redis_url, namespace), threading.Event()

    def shown(source):
        return [(r.item, round(r.score, 5)) for r in source.recommend("u7", model="pknn")]

    def watch():
        while not done.wait(0.001):
            try:
                seen.append(shown(reader))
            except Exception as error:
                seen.append(error)

    seen, watcher = [shown(reader)], threading.Thread(target=watch)
    watcher.start()
    applied = cli("apply", "--config", config, "--json")
    done.set()
    watcher.join()
    assert json.loads(applied.stdout) == {"changed": True}
    old, new = seen[0], shown(Recommender(tomllib.loads(config.read_text())).add(log))
    assert shown(reader) == new != old
    assert seen == [old] * seen.count(old) + [new] * seen.count(new)


def test_a_file_that_is_no_config_is_not_overwritten(cli, log):
    before, done = log.read_bytes(), cli("tune", log, "-o", log)
    assert (done.returncode, log.read_bytes()) == (1, before)
    assert "is no config" in done.stderr


@pytest.mark.parametrize("text", ["pknn = 3", '[project]\nname = "shop"'])
def test_other_toml_is_no_config_either(tmp_path, text):
    (path := tmp_path / "other.toml").write_text(text)
    with pytest.raises(StreamrecError, match="is no config"):
        read_config(path)
