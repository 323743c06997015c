"""A proxy on loopback in front of the runner's Redis, which can catch a request on its way."""

import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from queue import SimpleQueue
from select import select

from tools.servers import HOST

_CHUNK = 1 << 20


@dataclass
class Caught:
    """A request that Redis has not seen. Its client waits until `cut`."""

    proxy: "Proxy"
    request: bytes
    client: socket.socket
    server: socket.socket

    def deliver(self) -> bytes:
        """Lets Redis run the request, and returns the reply instead of passing it on."""
        self.server.sendall(self.request)
        while self.server not in select([self.client, self.server], [], [])[0]:
            if rest := self.client.recv(_CHUNK):
                self.server.sendall(rest)
        return self.server.recv(_CHUNK)

    def deliver_half(self) -> None:
        self.server.sendall(self.request[: len(self.request) // 2])

    def cut(self) -> None:
        self.client.close()
        self.server.close()


class Trap:
    """Shared by proxies. Once it is set, it catches one request."""

    def __init__(self) -> None:
        self.caught: SimpleQueue[Caught] = SimpleQueue()
        self._words: tuple[bytes, ...] = ()
        self._lock = threading.Lock()

    def set(self, *words: bytes) -> None:
        self._words = words

    def springs(self, request: bytes) -> bool:
        with self._lock:
            if springs := bool(self._words) and all(word in request for word in self._words):
                self._words = ()
        return springs


class Proxy:
    def __init__(self, redis_port: Callable[[], int], trap: Trap | None = None) -> None:
        self._redis_port, self._trap = redis_port, trap or Trap()
        self._listener = socket.create_server((HOST, 0))
        self.url = f"redis://{HOST}:{self._listener.getsockname()[1]}/0"
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self) -> None:
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self) -> None:
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                threading.Thread(target=self._serve, args=[client], daemon=True).start()

    def _serve(self, client: socket.socket) -> None:
        server = socket.socket()
        with suppress(OSError):
            server.connect((HOST, self._redis_port()))
            for end in (client, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := (source := select([client, server], [], [])[0][0]).recv(_CHUNK):
                if source is client and self._trap.springs(data):
                    self._trap.caught.put(Caught(self, data, client, server))
                    return
                (server if source is client else client).sendall(data)
        client.close()
        server.close()
