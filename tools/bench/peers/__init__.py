"""Installs the peers, each in an environment of its own, and runs their scripts on a log."""

import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from streamrec.evaluation.data import Dataset
from streamrec.events.batch import SECOND
from tools.servers import CACHE

_FROM_PIP = {"rtrec": "rtrec==0.2.7", "implicit": "implicit==0.7.3"}
_ALPENGLOW = "alpenglow=1.0.9", "numpy<1.24", "pandas<2"


def run(peer: str, data: Dataset, *arguments: str, scored: np.ndarray | None = None) -> dict:
    """Peers get the events in replay order, without repeats. `scored` are places in the log."""
    users, items, times = data.events.take(data.is_first)
    chosen = np.isin(data.is_first.nonzero()[0], [] if scored is None else scored)
    with tempfile.TemporaryDirectory() as folder:
        events, result = Path(folder, "events.npz"), Path(folder, "result.json")
        np.savez(events, users=users, items=items, seconds=times // SECOND, scored=chosen)
        script = Path(__file__).with_name(f"run_{peer}.py")
        done = subprocess.run(
            [_python(peer), script, events, result, *arguments], capture_output=True, text=True
        )
        if done.returncode:
            raise SystemExit(f"{peer} failed:\n{done.stderr[-2000:]}")
        return json.loads(result.read_text())


def _python(peer: str) -> Path:
    home = CACHE / "peers" / peer
    python, installed = home / "bin" / "python", home / "installed"
    if not installed.exists():
        print(f"Installing {peer} (once)", file=sys.stderr)
        shutil.rmtree(home, ignore_errors=True)
        if peer in _FROM_PIP:
            subprocess.run([sys.executable, "-m", "venv", home], check=True)
            subprocess.run([python, "-m", "pip", "install", "-q", _FROM_PIP[peer]], check=True)
        elif shutil.which("micromamba"):
            create = ["micromamba", "create", "-q", "-y", "-p", home, "-c", "conda-forge"]
            subprocess.run([*create, *_ALPENGLOW], check=True)
        else:
            raise SystemExit("Alpenglow comes from conda-forge: install micromamba, or --no-peers")
        installed.touch()
    return python
