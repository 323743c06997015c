"""Who may call what: API keys, and the checks that keep other sites' pages out."""

import functools
import ipaddress
import secrets
from collections.abc import Mapping
from enum import Enum

from starlette.exceptions import HTTPException

from streamrec.errors import SettingsError
from streamrec.serving.http.settings import HttpSettings

SHORTEST_KEY = 16
Headers = Mapping[bytes, bytes]


class Access(Enum):
    PUBLIC = "Needs no key."
    READ = "Needs the read key or the write key, if a read key is set."
    OPERATE = "Needs the write key, if any key is set."
    WRITE = "Needs the write key."


def check_settings(settings: HttpSettings) -> None:
    for name in ("read_key", "write_key"):
        key = getattr(settings, name)
        if key and (len(key) < SHORTEST_KEY or not all("!" <= letter <= "~" for letter in key)):
            raise SettingsError(
                f"http.{name} must have {SHORTEST_KEY} or more ASCII characters and no spaces: "
                "`openssl rand -hex 16` makes one"
            )
    if settings.read_key and settings.read_key == settings.write_key:
        raise SettingsError("http.read_key and http.write_key must differ")
    if not settings.read_key and not is_loopback(settings.host):
        raise SettingsError(
            f"Listening on {settings.host or 'every address'} needs an API key: "
            "set STREAMREC_HTTP_READ_KEY, or leave out --host"
        )


@functools.lru_cache(64)
def is_loopback(host: str) -> bool:
    """Names are not resolved, since their owner can point them anywhere at any time."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


class Gate:
    def __init__(self, settings: HttpSettings) -> None:
        self._read_key, self._write_key = settings.read_key.encode(), settings.write_key.encode()

    def admit(self, access: Access, headers: Headers) -> None:
        """Raises the HTTP error that turns the request away."""
        if access is Access.PUBLIC:
            return
        if _from_another_origin(headers):
            raise HTTPException(403, "Pages of other origins may not call this server")
        if not self._read_key and not is_loopback(_host_name(headers)):
            # A page whose own name has been pointed at 127.0.0.1 counts as same-origin.
            raise HTTPException(
                403, "Without http.read_key, call this server as localhost or 127.0.0.1"
            )
        if self._needs_key(access):
            self._check_key(access, _bearer(headers))

    def _needs_key(self, access: Access) -> bool:
        if access is Access.OPERATE:
            return bool(self._read_key or self._write_key)
        return access is Access.WRITE or bool(self._read_key)

    def _check_key(self, access: Access, key: bytes) -> None:
        if access is not Access.READ and not self._write_key:
            raise HTTPException(
                403, "This needs a write key: start the server with STREAMREC_HTTP_WRITE_KEY set"
            )
        if _matches(key, self._write_key):
            return
        if not _matches(key, self._read_key):
            wanted = "read" if access is Access.READ else "write"
            message = f"Send the {wanted} key as `Authorization: Bearer KEY`"
            raise HTTPException(401, message, {"www-authenticate": "Bearer"})
        if access is not Access.READ:
            raise HTTPException(403, "This needs the write key, not the read key")


def _from_another_origin(headers: Headers) -> bool:
    """Browsers send Sec-Fetch-Site to loopback and over HTTPS, and otherwise Origin."""
    if site := headers.get(b"sec-fetch-site"):
        return site not in (b"same-origin", b"none")
    origin = headers.get(b"origin")
    return origin is not None and origin.partition(b"://")[2] != headers.get(b"host")


def _host_name(headers: Headers) -> str:
    host = headers.get(b"host", b"").decode("latin-1")
    return host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]


def _bearer(headers: Headers) -> bytes:
    scheme, _, key = headers.get(b"authorization", b"").partition(b" ")
    return key.strip() if scheme.lower() == b"bearer" else b""


def _matches(given: bytes, key: bytes) -> bool:
    return bool(key) and secrets.compare_digest(given, key)
