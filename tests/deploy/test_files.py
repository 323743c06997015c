"""The files in deploy/, checked by their own tools."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from kubernetes_validate import validate
from kubernetes_validate.utils import latest_version

from tests.serving.http.support import KEYS

DEPLOY = Path(__file__).parents[2] / "deploy"
PATH = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])

# A value a minute as promtool writes them, START+STEPxTIMES: when all is well, and when nothing is.
SERIES = {
    'up{job="streamrec-server"}': ("1+0x200", "0+0x200"),
    "streamrec_redis_up": ("1+0x200", "0+0x200"),
    "streamrec_consumer_running": ("1+0x200", "0+0x200"),
    "streamrec_lag_messages": ("50+0x200", "200000+0x200"),
    "streamrec_staleness_seconds": ("20+0x200", "2000+0x200"),
    "streamrec_live_ndcg": ("0.1+0x200", "0.1+0x150 0.01+0x50"),
    'streamrec_consumed_total{kind="events"}': ("0+100x200", "5+0x200"),
    'streamrec_consumed_total{kind="rejected"}': ("0+1x200", "0+1x200"),
    'streamrec_served_items_total{fallback="false"}': ("0+9x200", "0+1x200"),
    'streamrec_served_items_total{fallback="true"}': ("0+9x200", "0+9x200"),
    'streamrec_http_request_seconds_count{status="200"}': ("0+1000x200", "0+10x200"),
    'streamrec_http_request_seconds_count{status="503"}': ("0+1x200", "0+1x200"),
} | {
    f'streamrec_{name}_seconds_bucket{{route="/recommend",le="{bound}"}}': ("0+9x200", slow)
    for name in ("commit", "http_request")
    for bound, slow in (("0.005", "0+0x200"), ("10", "0+9x200"), ("+Inf", "0+9x200"))
}


def run(*command, env={}):  # noqa: B006
    env = os.environ | {"PATH": PATH} | env
    return subprocess.run(command, cwd=DEPLOY, env=env, capture_output=True, text=True)


@pytest.fixture
def compose():
    if shutil.which("docker-compose", path=PATH):
        return ["docker-compose"]
    if shutil.which("docker") and not run("docker", "compose", "version").returncode:
        return ["docker", "compose"]
    pytest.skip("needs Docker Compose")


def test_compose_publishes_on_loopback_only_and_has_no_default_keys(compose):
    resolved = run(*compose, "config", "--format", "json", env=KEYS)
    assert resolved.returncode == 0, resolved.stderr
    services = json.loads(resolved.stdout)["services"].values()
    assert {port["host_ip"] for each in services for port in each["ports"]} == {"127.0.0.1"}
    keyless = run(*compose, "config")
    assert keyless.returncode
    assert "openssl rand" in keyless.stderr


@pytest.fixture
def promtool():
    if not shutil.which("promtool", path=PATH):
        pytest.skip("needs promtool")

    def accepts(*arguments):
        done = run("promtool", *arguments)
        assert done.returncode == 0, done.stdout + done.stderr

    return accepts


def test_prometheus_files_are_valid(promtool):
    promtool("check", "rules", "alerts.yaml")
    promtool("check", "config", "--syntax-only", "prometheus.yaml")


@pytest.mark.parametrize("faulty", [False, True])
def test_alerts_fire_on_faults_and_only_then(promtool, faulty, tmp_path):
    (group,) = yaml.safe_load((DEPLOY / "alerts.yaml").read_text())["groups"]
    series = [{"series": name, "values": values[faulty]} for name, values in SERIES.items()]
    checks = [
        {"alertname": rule["alert"], "eval_time": "200m", "exp_alerts": [fired(rule)] * faulty}
        for rule in group["rules"]
    ]
    case = {"interval": "1m", "input_series": series, "alert_rule_test": checks}
    unit = {"rule_files": [str(DEPLOY / "alerts.yaml")], "tests": [case]}
    (tmp_path / "unit.yaml").write_text(yaml.safe_dump(unit))
    promtool("test", "rules", tmp_path / "unit.yaml")


def fired(rule):
    target = {"job": "streamrec-server"} if rule["expr"].startswith("up") else {}
    summary = rule["annotations"]["summary"].replace("{{ $labels.instance }}", "")
    return {"exp_labels": rule["labels"] | target, "exp_annotations": {"summary": summary}}


def test_manifests_match_the_schemas_of_kubernetes():
    manifests = yaml.safe_load_all((DEPLOY / "kubernetes.yaml").read_text())
    kinds = [validate(manifest, latest_version(), strict=True) for manifest in manifests]
    assert len(kinds) == 5
