#!/usr/bin/env python3
"""Starts a real Apache Kafka and a real Redis on loopback. Ctrl-C stops them and drops their data.

Needs redis-server, Java 17 or later, and Maven to fetch Kafka once.
"""

import argparse
import hashlib
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Self

HOST = "127.0.0.1"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "streamrec"
POM = Path(__file__).parent / "kafka" / "pom.xml"
START_SECONDS = 120
SLOTS = 16384
JVM_OPTIONS = ["-Xms128m", "-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"]


class ServerError(RuntimeError):
    """A server cannot be installed or started."""


class Server:
    """A process with a port and a data folder, both of which outlive `kill` and `stop`.

    As a context manager it starts, and at the end is killed and loses its data.
    """

    ready_line: str

    def __init__(self, port: int = 0) -> None:
        self.port = free_port(port)
        self.address = f"{HOST}:{self.port}"
        self.folder = Path(tempfile.mkdtemp(prefix=f"streamrec-{type(self).__name__.lower()}-"))
        self.log = self.folder / "server.log"
        self.process: subprocess.Popen[bytes] | None = None

    def command(self) -> list[str]:
        raise NotImplementedError

    def start(self) -> None:
        """Returns once the server takes requests."""
        command = self.command()
        with self.log.open("wb") as log:
            self.process = subprocess.Popen(
                command, cwd=self.folder, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )
        deadline = time.monotonic() + START_SECONDS
        while self.ready_line not in (said := self.log.read_text(errors="replace")):
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.kill()
                raise ServerError(f"{type(self).__name__} did not start:\n{said[-2000:]}")
            time.sleep(0.02)

    def stop(self) -> None:
        """Lets the server shut down cleanly."""
        self._end(signal.SIGTERM)

    def kill(self) -> None:
        self._end(signal.SIGKILL)

    def restart(self) -> None:
        """A crash, then a start on the same port and data."""
        self.kill()
        self.start()

    def close(self) -> None:
        self.kill()
        shutil.rmtree(self.folder)

    def _end(self, how: signal.Signals) -> None:
        if self.process:
            self.process.send_signal(how)
            self.process.wait()

    def __enter__(self) -> Self:
        try:
            self.start()
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Redis(Server):
    """Saves nothing unless `arguments` say so, or a client sends SAVE."""

    ready_line = "Ready to accept connections"

    def __init__(self, *arguments: str, port: int = 0) -> None:
        super().__init__(port)
        self.arguments = arguments
        self.url = f"redis://{self.address}/0"

    def command(self) -> list[str]:
        listen = ["--bind", HOST, "--port", str(self.port)]
        return [_program("redis-server"), *listen, "--save", "", *self.arguments]

    def ask(self, *command: object) -> str:
        """What redis-cli prints for a command."""
        client = [_program("redis-cli"), "-h", HOST, "-p", str(self.port), *map(str, command)]
        return subprocess.run(client, capture_output=True, text=True).stdout.strip()

    def in_step(self) -> bool:
        """Whether this replica has finished copying its primary."""
        return "master_link_status:up" in self.ask("INFO", "replication")


class Sentinel(Redis):
    """Watches one Redis as the service `main`, and fails over half a second after it has gone."""

    ready_line = "+monitor"

    def __init__(self, primary: Redis, *lines: str) -> None:
        super().__init__()
        self.url = f"redis+sentinel://{self.address}/main"
        settings = [
            f"sentinel monitor main {HOST} {primary.port} 1",
            "sentinel down-after-milliseconds main 500",
            "sentinel failover-timeout main 2000",
            *lines,
        ]
        (self.folder / "sentinel.conf").write_text("\n".join(settings))

    def command(self) -> list[str]:
        listen = ["--bind", HOST, "--port", str(self.port)]
        return [_program("redis-server"), "sentinel.conf", "--sentinel", *listen]


class RedisCluster:
    """A context manager of three primaries, which share the slots. `url` names the first."""

    def __init__(self, *arguments: str) -> None:
        self._arguments = arguments
        self._running = ExitStack()
        self.nodes: list[Redis] = []

    def __enter__(self) -> Self:
        with self._running:
            for n in range(3):
                slots = n * SLOTS // 3, (n + 1) * SLOTS // 3 - 1
                self._add_node().ask("CLUSTER", "ADDSLOTSRANGE", *slots)
            wait_for(self._agreed, "The cluster did not form")
            self._running = self._running.pop_all()
        self.url = self.nodes[0].url
        return self

    def __exit__(self, *_: object) -> None:
        self._running.close()

    def node_of(self, key: bytes) -> Redis:
        """The primary that was given the key's slot."""
        slot = int(self.nodes[0].ask("CLUSTER", "KEYSLOT", key.decode()))
        return next(self.nodes[n] for n in range(3) if slot < (n + 1) * SLOTS // 3)

    def add_replica(self, primary: Redis) -> Redis:
        replica, name = self._add_node(), primary.ask("CLUSTER", "MYID")
        wait_for(lambda: replica.ask("CLUSTER", "REPLICATE", name) == "OK", "No replica joined")
        wait_for(replica.in_step, "The replica did not catch up")
        for node in self.nodes:
            wait_for(lambda n=node: str(replica.port) in n.ask("CLUSTER", "SLOTS"), "No gossip")
        return replica

    def _add_node(self) -> Redis:
        # The bus would take the port 10,000 higher, which may be in use or not exist.
        bus = free_port()
        options = f"--cluster-enabled yes --cluster-port {bus} --cluster-node-timeout 2000"
        options += " --repl-diskless-sync-delay 0"
        node = self._running.enter_context(Redis(*options.split(), *self._arguments))
        for other in self.nodes:
            other.ask("CLUSTER", "MEET", HOST, node.port, bus)
        self.nodes.append(node)
        return node

    def _agreed(self) -> bool:
        return all("cluster_state:ok" in node.ask("CLUSTER", "INFO") for node in self.nodes)


class Kafka(Server):
    """One KRaft node, both broker and controller. `properties` override its configuration."""

    ready_line = "Kafka Server started"

    def __init__(self, properties: Mapping[str, object] | None = None, port: int = 0) -> None:
        super().__init__(port)
        controller = f"{HOST}:{free_port()}"
        self.properties = {
            "process.roles": "broker,controller",
            "node.id": 1,
            "listeners": f"CLIENT://{self.address},CONTROLLER://{controller}",
            "listener.security.protocol.map": "CLIENT:PLAINTEXT,CONTROLLER:PLAINTEXT",
            "inter.broker.listener.name": "CLIENT",
            "controller.listener.names": "CONTROLLER",
            "controller.quorum.voters": f"1@{controller}",
            "log.dirs": "data",
            "offsets.topic.replication.factor": 1,
            "offsets.topic.num.partitions": 1,
            "transaction.state.log.replication.factor": 1,
            "transaction.state.log.num.partitions": 1,
            "transaction.state.log.min.isr": 1,
            "group.initial.rebalance.delay.ms": 0,
            "log.cleaner.dedupe.buffer.size": 4 << 20,
            # A killed broker cannot come back until its old session has run out.
            "broker.heartbeat.interval.ms": 500,
            "broker.session.timeout.ms": 4000,
            **(properties or {}),
        }

    def command(self) -> list[str]:
        config = self.folder / "server.properties"
        config.write_text("".join(f"{name}={value}\n" for name, value in self.properties.items()))
        java = [_program("java"), *JVM_OPTIONS, "-cp", f"{kafka_jars()}/*"]
        if not (self.folder / "data").exists():
            identity = [f"--cluster-id={uuid.uuid4().hex[:22]}", f"--config={config}"]
            _run([*java, "kafka.tools.StorageTool", "format", *identity], self.folder)
        return [*java, "kafka.Kafka", str(config)]


def wait_for(condition: Callable[[], object], complaint: str, seconds: float = 60) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise ServerError(complaint)
        time.sleep(0.1)


def free_port(wanted: int = 0) -> int:
    """`wanted` if nothing listens there; for 0, any free port."""
    try:
        with socket.create_server((HOST, wanted)) as probe:
            return probe.getsockname()[1]
    except OSError as error:
        raise ServerError(f"Cannot use port {wanted}: {error}. Name another; see --help.") from None


def kafka_jars() -> Path:
    """The folder of Kafka's jars in the user's cache, which Maven fills on first use."""
    jars = CACHE / f"kafka-{hashlib.sha256(POM.read_bytes()).hexdigest()[:12]}"
    if not jars.exists():
        print("Fetching Apache Kafka with Maven (once)", file=sys.stderr)
        CACHE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as work:
            shutil.copy(POM, work)
            goal = ["dependency:copy-dependencies", "-DoutputDirectory=jars"]
            _run([_program("mvn"), "--batch-mode", "--quiet", *goal], work)
            if not jars.exists():
                Path(work, "jars").rename(jars)
    return jars


def _program(name: str) -> str:
    if path := shutil.which(name):
        return path
    raise ServerError(f"{name} is not installed. Install it, or run tools/test, which does.")


def _run(command: Sequence[str], folder: str | Path) -> None:
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if done.returncode:
        raise ServerError(f"{command[0]} failed:\n{(done.stdout + done.stderr)[-2000:]}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kafka-port", type=int, default=9092, help="0 takes any free port")
    parser.add_argument("--redis-port", type=int, default=6379, help="0 takes any free port")
    ports = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with Redis(port=ports.redis_port) as redis, Kafka(port=ports.kafka_port) as kafka:
            print(f"--kafka {kafka.address} --redis {redis.url}", flush=True)
            print("Both are ready. Ctrl-C stops them.", file=sys.stderr)
            os.wait()
            sys.exit("A server ended by itself.")
    except ServerError as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        pass


if __name__ == "__main__":
    main()
