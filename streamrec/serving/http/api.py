"""The operations. Ids travel in the query or the body, never in the path, so any text will do."""

from collections.abc import Iterator
from io import StringIO
from itertools import chain, islice
from typing import Any

import msgspec
from starlette.responses import Response, StreamingResponse

from streamrec.errors import NamespaceBusy
from streamrec.events.entries import CatalogueChange
from streamrec.models.registry import DEFAULT_MODEL, MODELS
from streamrec.serving.catalogue import change_catalogue
from streamrec.serving.erasure import erase
from streamrec.serving.exports import write_json_lines
from streamrec.serving.http import shapes
from streamrec.serving.http.access import Access
from streamrec.serving.http.operations import JSON, Lane, Operation
from streamrec.serving.http.service import Service
from streamrec.serving.metrics import MEDIA_TYPE
from streamrec.serving.reader import TRENDING_MODEL, USERS_AT_ONCE
from streamrec.serving.results import Recommendation, Recommendations
from streamrec.serving.status import status
from streamrec.store.head import read_head, read_heads
from streamrec.store.keys import Keys
from streamrec.store.rejected import read_rejected

Json = dict[str, Any]
_LINES = "application/x-ndjson"
_ERASURE_SECONDS = 20.0
_HISTORY_SHOWN, _REASONS_SHOWN = 30, 3
_keywords = msgspec.structs.asdict


def recommend(service: Service, asked: shapes.Recommend) -> Json:
    """As by GET, for lists of items that are too long for a URL."""
    return _served(service, asked.model, service.reader.recommend(**_keywords(asked)))


async def recommend_gathered(service: Service, asked: shapes.Recommend) -> Json:
    """The best unseen items for a user, a basket, or both. An unknown user gets the fallback."""
    if asked.items:
        with service.outage:
            return recommend(service, asked)
    listed = await service.lists.answer(msgspec.structs.replace(asked, user=None), asked.user)
    return _served(service, asked.model, listed)


def similar(service: Service, asked: shapes.Similar) -> Json:
    """The items that go best with an item. An unknown item gets the fallback."""
    return _served(service, asked.model, service.reader.similar(**_keywords(asked)))


def trending(service: Service, asked: shapes.Trending) -> Json:
    """The items that are most in demand now."""
    return _served(service, TRENDING_MODEL, service.reader.trending(**_keywords(asked)))


def recommend_batch(service: Service, asked: shapes.Batch) -> Json:
    """The lists of many users, in their order."""
    lists = zip(asked.users, service.reader.recommend_many(**_keywords(asked)), strict=True)
    return {"lists": [{"user": str(u), **_served(service, asked.model, its)} for u, its in lists]}


def export(service: Service, asked: shapes.Export) -> Response:
    """Every user's list, streamed as one JSON object a line."""
    lists = service.reader.export(**_keywords(asked))

    def chunks() -> Iterator[bytes]:
        while part := list(islice(lists, USERS_AT_ONCE)):
            lines = StringIO()
            write_json_lines(part, lines)
            yield lines.getvalue().encode()

    # The first chunk is made here, while a failure can still set the status.
    rest = chunks()
    return StreamingResponse(chain([next(rest, b"")], rest), media_type=_LINES)


def explain(service: Service, asked: shapes.Explain) -> Json:
    """Why an item has its score for a user."""
    return service.reader.explain(**_keywords(asked)).as_json()


def history(service: Service, asked: shapes.History) -> Json:
    """A user's newest items."""
    return {"items": service.reader.history(asked.user, asked.n)}


def compare(service: Service, asked: shapes.Compare) -> Json:
    """A user's history and every model's list with its top reasons, as the console shows them."""
    reader, user = service.reader, asked.user

    def reasoned(entry: Recommendation, model: str) -> Json:
        parts = reader.explain(user, entry.item, model).as_json()["parts"]
        return {**entry._asdict(), "parts": parts[:_REASONS_SHOWN]}

    seen = reader.history(user, _HISTORY_SHOWN)
    lists = {
        model: [reasoned(entry, model) for entry in reader.recommend(user, asked.n, model)]
        for model in dict.fromkeys(asked.models or [DEFAULT_MODEL, *MODELS])
    }
    entries = list(chain(*lists.values()))
    causes = (part["because_of"] for entry in entries for part in entry["parts"])
    named = {*seen, *(entry["item"] for entry in entries), *filter(None, causes)}
    described = catalogue(service, shapes.Items(tuple(named)))["items"]
    return {"history": seen, "lists": lists, "catalogue": described}


def catalogue(service: Service, asked: shapes.Items) -> Json:
    """The titles, categories and hidden flags of those of the items that have any."""
    entries = service.reader.catalogue(asked.items)
    return {"items": {item: entry.as_json() for item, entry in entries.items()}}


def post_events(service: Service, asked: shapes.Events) -> Json:
    """Send one event or a list of them. Answers once Kafka has them all."""
    batch = service.events.accept(asked if isinstance(asked, list) else [asked])
    return {"events": len(batch), "removals": len(batch.removals), "ignored": batch.ignored}


def update_catalogue(service: Service, asked: shapes.CatalogueUpdates) -> Json:
    """Set the title, categories or hidden flag of one item or of a list of them."""
    updates = asked if isinstance(asked, list) else [asked]
    changes = (CatalogueChange(**_keywords(update)) for update in updates)
    return {"changed": change_catalogue(service.settings, service.patient_client, changes)}


def forget(service: Service, asked: shapes.Forget) -> Json | Response:
    """Erase a user and her influence. Replaying her old events does not bring her back."""
    return _erased(service, asked.user, None)


def remove(service: Service, asked: shapes.Remove) -> Json | Response:
    """Erase an item, or one user's interaction with it."""
    return _erased(service, None if asked.user is msgspec.UNSET else asked.user, asked.item)


def show_status(service: Service, asked: shapes.Asked) -> Json:
    """What the namespace holds, and how fresh and accurate it is."""
    return status(service.client, service.settings.namespace)


def rejected(service: Service, asked: shapes.Rejected) -> Json:
    """The messages that were set aside, newest first, with their raw content."""
    client, keys = service.client, Keys(service.settings.namespace)
    entries = [entry._asdict() for entry in read_rejected(client, keys, asked.n)]
    return {"total": read_head(client, keys).rejected, "rejected": entries}


def metrics(service: Service, asked: shapes.Asked) -> Response:
    """Prometheus metrics of all of this server's workers, and of the namespace."""
    return Response(service.metrics.exposition(), media_type=MEDIA_TYPE)


def health(service: Service, asked: shapes.Asked) -> Json:
    """Whether the server answers at all. For a liveness probe."""
    return {"ok": True}


def ready(service: Service, asked: shapes.Asked) -> Json:
    """Whether lookups work: Redis answers, and holds the namespace. For a readiness probe."""
    for head in read_heads(service.client, service.settings.namespace):
        head.refuse_if_rebuilding(service.settings.namespace)
    return {"ok": True}


def _served(service: Service, model: str, listed: Recommendations) -> Json:
    service.metrics.count_items(model, listed)
    return listed.as_json()


def _erased(service: Service, user: str | int | None, item: str | int | None) -> Json | Response:
    try:
        erase(service.settings, service.patient_client, user, item, _ERASURE_SECONDS)
    except NamespaceBusy:
        return Response(b'{"erased":false}', 202, media_type=JSON)
    return {"erased": True}


_CHANGE: Json = {"access": Access.WRITE, "lane": Lane.CHANGES}
OPERATIONS = [
    Operation("GET", "/recommend", recommend_gathered, shapes.ItemList, lane=Lane.GATHERED),
    Operation("POST", "/recommend", recommend, shapes.ItemList),
    Operation("POST", "/recommend/batch", recommend_batch, shapes.UserLists),
    Operation("GET", "/similar", similar, shapes.ItemList, lane=Lane.LOOP),
    Operation("POST", "/similar", similar, shapes.ItemList),
    Operation("GET", "/trending", trending, shapes.ItemList, lane=Lane.LOOP),
    Operation("POST", "/trending", trending, shapes.ItemList),
    Operation("GET", "/explain", explain, shapes.Explanation),
    Operation("GET", "/history", history, shapes.Seen),
    Operation("GET", "/compare", compare, shapes.Comparison),
    Operation("GET", "/export", export, shapes.UserList, media_type=_LINES),
    Operation("GET", "/catalogue", catalogue, shapes.Catalogue),
    Operation("POST", "/events", post_events, shapes.Accepted, needs_redis=False, **_CHANGE),
    Operation("POST", "/catalogue", update_catalogue, shapes.Changed, **_CHANGE),
    Operation("POST", "/forget", forget, shapes.Erased, **_CHANGE),
    Operation("POST", "/remove", remove, shapes.Erased, **_CHANGE),
    Operation("GET", "/status", show_status, Json),
    Operation("GET", "/rejected", rejected, shapes.Rejections, Access.OPERATE),
    Operation("GET", "/metrics", metrics, str, media_type="text/plain", needs_redis=False),
    Operation(
        "GET", "/health", health, shapes.Healthy, Access.PUBLIC, Lane.LOOP, needs_redis=False
    ),
    Operation("GET", "/ready", ready, shapes.Healthy, Access.PUBLIC),
]
