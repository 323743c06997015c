"""What requests hold, with their limits, and what answers look like. OpenAPI is made from these."""

from typing import TYPE_CHECKING, Annotated, Any, Literal

from msgspec import UNSET, Meta, Struct, UnsetType

from streamrec.events.limits import ID_LENGTH
from streamrec.models.registry import DEFAULT_MODEL, MODELS
from streamrec.serving.reader import SIMILAR_MODEL
from streamrec.store.rejected import REJECTED_KEPT

MOST_ITEMS = 1_000
LONGEST_LIST = 10_000
MOST_USERS = 1_000
MOST_RANKED = 100_000

Id = Annotated[str, Meta(max_length=ID_LENGTH)] | int
_IDS = Meta(max_length=LONGEST_LIST)
Ids = Annotated[tuple[Id, ...], _IDS]
Count = Annotated[int, Meta(ge=1, le=MOST_ITEMS, description="How many items")]
Viewer = Annotated[Id | None, Meta(description="Leaves out what this user has seen")]
if TYPE_CHECKING:
    Model = str
else:
    Model = Literal[tuple(MODELS)]


class Asked(Struct, frozen=True, forbid_unknown_fields=True):
    """A request that takes nothing."""


class Listed(Asked, frozen=True, kw_only=True):
    n: Count = 10
    offset: Annotated[
        int, Meta(ge=0, le=LONGEST_LIST, description="Leaves out this many of the best")
    ] = 0
    exclude: Annotated[Ids, Meta(description="Never these items")] = ()
    candidates: Annotated[Ids | None, Meta(description="Only these items")] = None
    category: Annotated[str | None, Meta(description="Only this category's items")] = None
    include_seen: Annotated[bool, Meta(description="Also what the user has had")] = False


class Recommend(Listed, frozen=True):
    user: Annotated[Id | None, Meta(description="Leave out for an anonymous visitor")] = None
    items: Annotated[
        Ids, Meta(description="A basket, or her latest items, oldest first: they count as seen")
    ] = ()
    model: Model = DEFAULT_MODEL


class Similar(Listed, frozen=True):
    item: Id
    user: Viewer = None
    model: Model = SIMILAR_MODEL


class Trending(Listed, frozen=True):
    user: Viewer = None


class Export(Listed, frozen=True):
    model: Model = DEFAULT_MODEL


class Batch(Export, frozen=True):
    users: Annotated[tuple[Id, ...], Meta(max_length=MOST_USERS)] = ()

    def __post_init__(self) -> None:
        if len(self.users) * (self.n + self.offset) > MOST_RANKED:
            raise ValueError(f"Users times (n + offset) may be at most {MOST_RANKED:,}")


class Explain(Asked, frozen=True):
    user: Id
    item: Id
    model: Model = DEFAULT_MODEL


class History(Asked, frozen=True):
    user: Id
    n: Count = 100


class Compare(Asked, frozen=True):
    user: Id = ""
    n: Annotated[int, Meta(ge=1, le=20, description="Items of each model")] = 6
    models: Annotated[tuple[Model, ...], Meta(description="Leave out for all of them")] = ()


class Items(Asked, frozen=True):
    items: Ids


class Rejected(Asked, frozen=True):
    n: Annotated[int, Meta(ge=1, le=REJECTED_KEPT, description="How many")] = 20


class Forget(Asked, frozen=True):
    user: Id


class Remove(Asked, frozen=True):
    item: Id
    # A null is more likely a user who got lost than a wish to erase the item for everyone.
    user: Annotated[Id, Meta(description="Only this user's interaction")] | UnsetType = UNSET


class CatalogueUpdate(Asked, frozen=True):
    """What is left out stays as it is."""

    item: Id
    title: str | None = None
    categories: tuple[str, ...] | None = None
    hidden: bool | None = None


CatalogueUpdates = Annotated[list[CatalogueUpdate], _IDS] | CatalogueUpdate
_Event = Annotated[dict[str, Any], Meta(examples=[{"user": "ana", "item": "tent"}])]
Events = Annotated[list[_Event], _IDS] | _Event


class Entry(Struct):
    item: str
    score: float
    source: Annotated[str, Meta(description="The model that chose it, or the fallback")]


class ItemList(Struct):
    items: list[Entry]
    as_of: Annotated[str | None, Meta(description="Time of the newest event")]
    staleness: Annotated[float, Meta(description="Seconds that the rows behind it may lag that")]


class UserList(ItemList):
    user: str


class UserLists(Struct):
    lists: list[UserList]


class Part(Struct):
    signal: str
    score: float
    because_of: str | None
    count: int | None
    text: str


class Explanation(Struct):
    item: str
    score: float
    model: str
    parts: list[Part]


class Seen(Struct):
    items: Annotated[list[str], Meta(description="Newest first")]


class Described(Struct):
    title: str
    categories: list[str]
    hidden: bool


class Catalogue(Struct):
    items: dict[str, Described]


class Reasoned(Entry):
    parts: list[Part]


class Comparison(Struct):
    history: list[str]
    lists: dict[str, list[Reasoned]]
    catalogue: dict[str, Described]


class Rejection(Struct):
    reason: str
    position: str
    content: str


class Rejections(Struct):
    total: int
    rejected: list[Rejection]


class Accepted(Struct):
    events: int
    removals: int
    ignored: Annotated[int, Meta(description="Of an event type that does not count")]


class Changed(Struct):
    changed: int


class Erased(Struct):
    erased: Annotated[bool, Meta(description="False if the request is stored, but not yet done")]


class Healthy(Struct):
    ok: bool


class Problem(Struct):
    error: str
