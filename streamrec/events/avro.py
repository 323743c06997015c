"""Avro messages, whose schemas are in a registry with Confluent's API."""

import base64
import io
import json
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError
from urllib.parse import quote, unquote, urlsplit
from urllib.request import Request, urlopen

from streamrec.errors import SettingsError, Unavailable
from streamrec.events.limits import MESSAGE_SIZE, TOO_LARGE, Unusable
from streamrec.events.parsing import parse_json, shallow

try:
    import fastavro
except ImportError:
    raise SettingsError('Avro needs an extra: run pip install ".[avro]" in the checkout') from None

# A zero byte, then the schema's id in four bytes.
_HEADER = 5
_SCHEMA_NOT_FOUND = 40403
_TIMEOUT = 10


class Registry:
    def __init__(self, url: str) -> None:
        try:
            parts = urlsplit(url)
        except ValueError:
            parts = urlsplit("")
        if parts.scheme not in ("http", "https"):
            raise SettingsError("Fix the setting input.schema_registry: it must be an http(s) URL")
        login, _, host = parts.netloc.rpartition("@")
        self._url = f"{parts.scheme}://{host}{parts.path.rstrip('/')}"
        self._login = base64.b64encode(unquote(login).encode()).decode()
        # None stands for a JSON Schema, whose messages are plain JSON after the header.
        self._schemas: dict[int, Any] = {}

    def decode(self, value: bytes) -> Any:
        if len(value) > MESSAGE_SIZE:
            raise Unusable(TOO_LARGE)
        if len(value) < _HEADER:
            raise Unusable("it is neither JSON nor Avro")
        number = int.from_bytes(value[1:_HEADER])
        if number not in self._schemas:
            self._schemas[number] = self._load(number)
        schema = self._schemas[number]
        if schema is None:
            return parse_json(value[_HEADER:])
        try:
            parsed = fastavro.schemaless_reader(io.BytesIO(value[_HEADER:]), schema)
        except Exception:  # fastavro raises whatever the broken bytes lead to.
            raise Unusable(f"it does not match its Avro schema, number {number}") from None
        return shallow(parsed)

    def _load(self, number: int) -> Any:
        entry = self._get(f"schemas/ids/{number}")
        kind = entry.get("schemaType", "AVRO")
        if kind not in ("AVRO", "JSON"):
            raise Unusable(f"its schema is {kind}, and only Avro and JSON are read")
        return self._parsed(entry, {}) if kind == "AVRO" else None

    def _parsed(self, entry: dict[str, Any], named: dict[str, Any]) -> Any:
        for reference in entry.get("references") or ():
            if reference["name"] not in named:
                subject = quote(reference["subject"], safe="")
                self._parsed(
                    self._get(f"subjects/{subject}/versions/{reference['version']}"), named
                )
        try:
            return fastavro.parse_schema(json.loads(entry["schema"]), named)
        except (ValueError, fastavro.schema.SchemaParseException):
            raise Unusable("its Avro schema is not valid") from None

    def _get(self, path: str) -> dict[str, Any]:
        request = Request(f"{self._url}/{path}")
        if self._login:
            request.add_unredirected_header("Authorization", f"Basic {self._login}")
        try:
            with urlopen(request, timeout=_TIMEOUT) as response:
                entry = json.load(response)
            if not (isinstance(entry, dict) and "schema" in entry):
                raise ValueError("its answer holds no schema")
        except (OSError, ValueError, HTTPException) as error:
            # Any other 404 means a wrong URL, which must not cost messages.
            if isinstance(error, HTTPError) and str(_SCHEMA_NOT_FOUND).encode() in error.read():
                raise Unusable("its schema is not in the registry") from None
            raise Unavailable(
                f"Cannot use the schema registry at {self._url} ({error}): "
                "check input.schema_registry"
            ) from None
        return entry
