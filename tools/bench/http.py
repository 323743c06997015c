"""Measures `streamrec serve` under wrk, with random users of a filled namespace. It only reads."""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

from streamrec import Reader

_SCRIPT = """
local paths = {}
for line in io.lines(%s) do paths[#paths + 1] = line end
request = function() return wrk.format("GET", paths[math.random(#paths)]) end
done = function(summary, latency)
    local errors = summary.errors
    print(string.format('{"requests_per_second": %%.0f, "p50_ms": %%.2f, "p90_ms": %%.2f, ' ..
        '"p99_ms": %%.2f, "errors": %%d}', summary.requests / summary.duration * 1e6,
        latency:percentile(50) / 1e3, latency:percentile(90) / 1e3, latency:percentile(99) / 1e3,
        errors.connect + errors.read + errors.write + errors.status + errors.timeout))
end
"""


def measure(
    redis_url: str,
    namespace: str,
    model: str | None = None,
    seconds: int = 10,
    connections: int = 8,
    workers: int = 2,
) -> dict[str, float]:
    """`requests_per_second`, `p50_ms`, `p90_ms`, `p99_ms` and `errors`, after a warm-up."""
    users = [user for user, _ in Reader(redis_url, namespace).export(1, "popular")]
    asked = {"n": 10} | ({"model": model} if model else {})
    serve = [sys.executable, "-m", "streamrec", "serve", "--json", "--port", "0"]
    serve += ["--redis", redis_url, "--namespace", namespace, "--workers", str(workers)]
    with tempfile.TemporaryDirectory() as folder:
        paths, script = Path(folder, "paths"), Path(folder, "script.lua")
        paths.write_text("".join(f"/recommend?{urlencode({'user': u} | asked)}\n" for u in users))
        script.write_text(_SCRIPT % json.dumps(str(paths)))
        with subprocess.Popen(serve, stdout=subprocess.PIPE, text=True) as server:
            try:
                url = json.loads("".join(server.stdout.readline() for _ in range(3)))["url"]
                build_opener(ProxyHandler({})).open(f"{url}/ready", timeout=60).close()
                # That was the first worker to start. The others get a moment.
                time.sleep(2)
                _wrk(url, script, 5, 4 * connections)
                return _wrk(url, script, seconds, connections)
            finally:
                server.terminate()


def _wrk(url: str, script: Path, seconds: int, connections: int) -> dict[str, float]:
    command = ["wrk", "-t1", f"-c{connections}", f"-d{seconds}s", "-s", str(script), url]
    printed = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    return json.loads(printed.splitlines()[-1])
