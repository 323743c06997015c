"""`streamrec consume` processes, restarted as an orchestrator would."""

import os
import signal
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from streamrec.settings import PREFIX, Settings, flatten
from tools.faults.waiting import PATIENCE, require


class Process:
    def __init__(self, job: Settings, named: Mapping[str, Any], redis: str, log: Path) -> None:
        self.redis, self._log = redis, log
        self._command = [sys.executable, "-m", "streamrec", "consume", "--redis", redis]
        self._command += ["--kafka", job.kafka, "--topic", job.topic[0]]
        self._command += ["--namespace", job.namespace]
        self._command += [f"--set={name}={value}" for name, value in flatten(named).items()]
        self.start()

    def start(self) -> None:
        environment = {n: value for n, value in os.environ.items() if not n.startswith(PREFIX)}
        with self._log.open("ab") as log:
            self._heard = log.tell()
            self._process = subprocess.Popen(self._command, stdout=log, stderr=log, env=environment)

    @property
    def ended(self) -> bool:
        return self._process.poll() is not None

    def said(self) -> str:
        """Its log since the last `start`."""
        with self._log.open("rb") as log:
            log.seek(self._heard)
            return log.read().decode(errors="replace")

    def send(self, number: signal.Signals) -> None:
        self._process.send_signal(number)

    def wait(self) -> None:
        self._process.wait(PATIENCE)

    def kill(self) -> None:
        self.send(signal.SIGKILL)
        self.wait()


class Crew(list[Process]):
    def said(self, words: str) -> bool:
        return any(words in worker.said() for worker in self)

    def refused(self, *words: str) -> bool:
        return any(w.ended and all(word in w.said() for word in words) for w in self)

    def require_running(self) -> None:
        for worker in self:
            require(not worker.ended, f"A worker ended by itself:\n{worker.said()[-2000:]}")

    def stop(self) -> None:
        for worker in self:
            worker.send(signal.SIGTERM)
        for worker in self:
            worker.wait()

    def start(self) -> None:
        for worker in self:
            worker.start()

    def kill(self) -> None:
        for worker in self:
            worker.kill()
