import json
import os
import re
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np

from streamrec.serving.demo.shop import DEPARTMENTS, Shop
from tools.servers import free_port

TUTORIAL = (Path(__file__).parents[1] / "docs" / "tutorial.md").read_text()


def test_the_tutorials_commands_lead_to_a_changed_list(
    tmp_path, kafka, topic, redis_url, namespace
):
    (sample,) = re.findall(r"```csv\n(.*?)```", TUTORIAL, re.DOTALL)
    log = Shop().history(end=1_717_000_000_000_000, count=3_000)
    times = np.datetime_as_string(log.times.astype("datetime64[us]"), "s")
    rows = map(",".join, zip(log.users, log.items, times, strict=True))
    (tmp_path / "orders.csv").write_text(sample + "\n".join(rows) + "\n")
    script = "\n".join(re.findall(r"```sh\n(.*?)```", TUTORIAL, re.DOTALL))
    for written, actual in {
        "8000": str(free_port()),
        "redis://127.0.0.1:6379/0": redis_url,
        "127.0.0.1:9092": kafka,
        "NAMESPACE=shop": f"NAMESPACE={namespace}",
        "TOPIC=orders": f"TOPIC={topic}",
    }.items():
        assert written in script
        script = script.replace(written, actual)

    printed = run_in_bash(script, tmp_path)

    known, before, after = map(json.loads, re.findall(r'\{"items":\[\{.*?\].*?\}', printed))
    assert len(known["items"]) == 3
    assert after["items"] != before["items"]
    assert after["items"][0]["item"] in DEPARTMENTS["camping"][1:]


def run_in_bash(script, folder):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    env = os.environ | {"PATH": path, "no_proxy": "127.0.0.1"}
    with (
        (folder / "printed").open("a+") as printed,
        subprocess.Popen(
            ["bash", "-ec", script], cwd=folder, env=env, stdout=printed, start_new_session=True
        ) as shell,
    ):
        try:
            assert shell.wait(300) == 0
        finally:
            with suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGKILL)
        return (folder / "printed").read_text()
