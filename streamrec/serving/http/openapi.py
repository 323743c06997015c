"""The OpenAPI document, made from the operations and their shapes."""

from collections.abc import Sequence
from importlib.metadata import version
from typing import Any

import msgspec

from streamrec.serving.http import shapes
from streamrec.serving.http.access import Access
from streamrec.serving.http.operations import JSON, Operation

Json = dict[str, Any]
_SCHEMAS = "#/components/schemas/"
_TAGS = {Access.READ: "Reading", Access.WRITE: "Changing"}
_PROBLEMS = {
    "400": "The request is malformed or past a limit",
    "401": "The key is missing or wrong",
    "403": "The key, the origin or the host name is not allowed",
    "409": "The server was started without Kafka",
    "413": "The body is too large",
    "503": "Redis or Kafka is unreachable, or the namespace is empty",
}


def openapi(operations: Sequence[Operation]) -> Json:
    types = [shapes.Problem, *(t for each in operations for t in (each.asked, each.answer))]
    (problem, *schemas), components = msgspec.json.schema_components(
        types, ref_template=_SCHEMAS + "{name}"
    )
    paths: dict[str, Json] = {}
    for operation, asked, answer in zip(operations, schemas[::2], schemas[1::2], strict=True):
        described = _described(operation) | {"responses": _responses(operation, answer, problem)}
        if operation.method == "GET":
            described["parameters"] = _parameters(components[asked["$ref"].removeprefix(_SCHEMAS)])
        else:
            described["requestBody"] = {"required": True, "content": {JSON: {"schema": asked}}}
        paths.setdefault(operation.path, {})[operation.method.lower()] = described
    return {
        "openapi": "3.1.0",
        "info": {
            "title": "streamrec",
            "version": version("streamrec"),
            "description": "Fresh top-N lists. Send a key as `Authorization: Bearer KEY`.",
        },
        "paths": paths,
        "components": {
            "schemas": components,
            "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}},
        },
    }


def _described(operation: Operation) -> Json:
    return {
        "operationId": operation.method.lower() + operation.path.replace("/", "_"),
        "summary": operation.run.__doc__,
        "description": operation.access.value,
        "tags": [_TAGS.get(operation.access, "Operating")],
        "security": [] if operation.access is Access.PUBLIC else [{"key": []}],
    }


def _responses(operation: Operation, answer: Json, problem: Json) -> Json:
    content = {operation.media_type: {"schema": answer}}
    responses = {"200": {"description": "Done", "content": content}}
    if operation.answer is shapes.Erased:
        responses["202"] = {"description": "Stored, and not yet carried out", "content": content}
    inapplicable = {
        "401": operation.access is Access.PUBLIC,
        "403": operation.access is Access.PUBLIC,
        "409": operation.answer is not shapes.Accepted,
        "413": operation.method == "GET",
    }
    for status, meaning in _PROBLEMS.items():
        if not inapplicable.get(status):
            # What is not HTTP at all, or has an overlong URL, is refused by uvicorn in plain text.
            plain: Json = {"text/plain": {}} if status == "400" else {}
            content = {JSON: {"schema": problem}} | plain
            responses[status] = {"description": meaning, "content": content}
    return responses


def _parameters(asked: Json) -> list[Json]:
    return [
        {
            "name": name,
            "in": "query",
            "required": name in asked["required"],
            "description": schema.get("description", ""),
            "schema": _in_a_query(schema),
        }
        for name, schema in asked["properties"].items()
    ]


def _in_a_query(schema: Json) -> Json:
    """A query has neither null nor numeric ids: text or a list is all that remains of a union."""
    if "items" in schema:
        return schema | {"items": _in_a_query(schema["items"])}
    if "anyOf" not in schema:
        return schema
    return _in_a_query(
        next(each for each in schema["anyOf"] if each.get("type") not in ("null", "integer"))
    )
