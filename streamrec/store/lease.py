"""The lease says who should write; the fence in each commit is what keeps everyone else out."""

import contextlib
import secrets
import threading
import time

from streamrec.errors import NamespaceBusy, Unavailable
from streamrec.store.commit import lost_fence
from streamrec.store.connection import Client, call
from streamrec.store.keys import Keys

LEASE_SECONDS = 4.0

_ACQUIRE = """
local holder = redis.call('GET', KEYS[1])
if holder == ARGV[1] then return redis.call('PEXPIRE', KEYS[1], ARGV[2]) end
if holder and holder:match('^[^:]*') ~= ARGV[3] then return 0 end
redis.call('SET', KEYS[1], ARGV[1], 'PX', ARGV[2])
return 1
"""
_RELEASE = "if redis.call('GET', KEYS[1]) == ARGV[1] then redis.call('DEL', KEYS[1]) end"
_TAKE_FENCE = """
if redis.call('GET', KEYS[1]) ~= ARGV[1] then return 0 end
redis.call('SET', KEYS[2], ARGV[2])
return 1
"""


class Lease:
    """Expires by itself, so that a dead writer's successor needs no help."""

    def __init__(self, client: Client, keys: Keys, role: str) -> None:
        self._client, self._keys = client, keys
        self._token = f"{role}:{secrets.token_hex(8)}"
        self._released = threading.Event()
        self._renewer: threading.Thread | None = None

    def acquire(self, ousting: str = "") -> bool:
        """Takes the lease if it is free or held in the role `ousting`. Keeps it until `release`."""
        held = self._extend(ousting)
        if held and not (self._renewer and self._renewer.is_alive()):
            self._released.clear()
            self._renewer = threading.Thread(target=self._renew, name="lease", daemon=True)
            self._renewer.start()
        return held

    def acquire_unless_busy(self) -> None:
        """Waits for a dead holder's lease to run out, but not for a live holder."""
        least = LEASE_SECONDS * 1000
        while not self.acquire():
            remaining = call(self._client, "PTTL", self._keys.lease)
            if remaining > least:
                raise self._busy()
            least = remaining if remaining > 0 else least
            time.sleep(0.1)

    def take_fence(self, fence: str) -> None:
        keys = self._keys.lease, self._keys.fence
        if not call(self._client, "EVAL", _TAKE_FENCE, 2, *keys, self._token, fence):
            raise lost_fence()

    def release(self) -> None:
        if self._renewer:
            self._released.set()
            self._renewer.join()
            self._renewer = None
            with contextlib.suppress(Unavailable):
                call(self._client, "EVAL", _RELEASE, 1, self._keys.lease, self._token)

    def _extend(self, ousting: str = "") -> bool:
        arguments = self._keys.lease, self._token, int(LEASE_SECONDS * 1000), ousting
        return bool(call(self._client, "EVAL", _ACQUIRE, 1, *arguments))

    def _renew(self) -> None:
        while not self._released.wait(LEASE_SECONDS / 4):
            # The writer meets the same outage, and reports it.
            with contextlib.suppress(Unavailable):
                if not self._extend():
                    return

    def _busy(self) -> NamespaceBusy:
        name = repr(self._keys.namespace)
        if holder_role(self._client, self._keys) == "consumer":
            return NamespaceBusy(
                f"A running consumer owns the namespace {name}: send events to it with "
                "`streamrec produce`, or stop it first"
            )
        return NamespaceBusy(f"Another command is writing to the namespace {name}: wait for it")


def holder_role(client: Client, keys: Keys) -> str | None:
    token = call(client, "GET", keys.lease)
    return token and token.decode().partition(":")[0]
