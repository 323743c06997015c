import base64
import io
import json
import random
import threading
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from streamrec.errors import SettingsError, Unavailable

fastavro = pytest.importorskip("fastavro")
PRODUCT = {"type": "record", "name": "Product", "fields": [{"name": "id", "type": "long"}]}
ORDER = {
    "type": "record",
    "name": "Order",
    "fields": [
        {"name": "user", "type": ["null", "string"]},
        {"name": "products", "type": {"type": "array", "items": "Product"}},
        {"name": "time", "type": {"type": "long", "logicalType": "timestamp-millis"}},
    ],
}
ANSWERS = {
    "/schemas/ids/1": {
        "schema": json.dumps(ORDER),
        "references": [{"name": "Product", "subject": "product", "version": 3}],
    },
    "/subjects/product/versions/3": {"schema": json.dumps(PRODUCT)},
    "/schemas/ids/2": {"schema": "{}", "schemaType": "JSON"},
    "/schemas/ids/3": {"schema": "", "schemaType": "PROTOBUF"},
}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        missing = 40403 if self.path.startswith("/schemas/") else 404
        status, answer = 200, ANSWERS.get(self.path)
        if self.headers["Authorization"] != "Basic " + base64.b64encode(b"ana:s@cret").decode():
            status, answer = 401, {"error_code": 401}
        elif answer is None:
            status, answer = 404, {"error_code": missing}
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())


@pytest.fixture(scope="module")
def registry():
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"http://ana:s%40cret@127.0.0.1:{server.server_port}"
        server.shutdown()


def framed(number, body):
    return b"\0" + number.to_bytes(4) + body


def order(user="ana", seconds=5):
    named, body = {}, io.BytesIO()
    fastavro.parse_schema(PRODUCT, named)
    time = datetime.fromtimestamp(seconds, UTC)
    record = {"user": user, "products": [{"id": 1}, {"id": 2}], "time": time}
    fastavro.schemaless_writer(body, fastavro.parse_schema(ORDER, named), record)
    return framed(1, body.getvalue())


def test_avro_and_json_side_by_side(decode, registry):
    plain = b'{"user": "bo", "item": 3, "time": 6}'
    result = decode(order(), framed(2, plain), plain, schema_registry=registry)
    assert result.events == [("ana", "1", 5), ("ana", "2", 5), ("bo", "3", 6), ("bo", "3", 6)]


def test_bad_avro_is_rejected(decode, registry):
    messages = [order()[:-3], framed(9, b""), framed(3, b""), order("zoë", 4e9)]
    rejected = decode(*messages, schema_registry=registry).rejected
    for rejection, cause in zip(
        rejected, ["match", "not in the", "PROTOBUF", "future"], strict=True
    ):
        assert cause in rejection.reason
    assert '"user": "zoë"' in rejected[3].content


def test_random_bytes_give_only_events_or_rejections(decode, registry):
    rng = random.Random(0)
    for _ in range(5):
        messages = [framed(1, b"\2\2a" + rng.randbytes(rng.randrange(20))) for _ in range(200)]
        result = decode(*messages, schema_registry=registry)
        assert len(result.events) + len(result.rejected) >= len(messages)


@pytest.mark.parametrize("change", [("ana:", "bo:"), ("", "/wrong/path")])
def test_a_registry_that_fails_costs_no_message_and_shows_no_password(decode, registry, change):
    url = registry.replace(*change) if change[0] else registry + change[1]
    with pytest.raises(Unavailable) as error:
        decode(order(), schema_registry=url)
    assert "cret" not in str(error.value)


def test_a_registry_is_a_web_address(decode):
    with pytest.raises(SettingsError, match="http"):
        decode(order(), schema_registry="registry:8081")
