"""The console and the API docs: files that hold no data, and load nothing from other hosts."""

from importlib.resources import files
from pathlib import Path
from typing import Any

import msgspec
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

_MEDIA_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
    ".json": "application/json",
}
_HEADERS = {
    "content-security-policy": "default-src 'self'; img-src 'self' data:; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'",
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    "cache-control": "no-cache",
}


def page_routes(openapi: dict[str, Any]) -> list[Route]:
    console, swagger = Path(__file__).with_name("console"), files("swagger_ui") / "static"
    assets = [*console.iterdir(), swagger / "swagger-ui-bundle.js", swagger / "swagger-ui.css"]
    return [
        _route("/", "index.html", (console / "index.html").read_bytes()),
        _route("/docs", "docs.html", (console / "docs.html").read_bytes()),
        _route("/openapi.json", "openapi.json", msgspec.json.encode(openapi)),
        *(
            _route(f"/static/{asset.name}", asset.name, asset.read_bytes())
            for asset in assets
            if asset.name.endswith((".css", ".js", ".svg"))
        ),
    ]


def _route(path: str, name: str, content: bytes) -> Route:
    async def send(_: Request) -> Response:
        return Response(content, headers=_HEADERS, media_type=_MEDIA_TYPES[Path(name).suffix])

    return Route(path, send)
