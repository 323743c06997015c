"""Which columns or fields hold the user, the item, the time, the event type and the rating."""

import re
from collections.abc import Sequence

from streamrec.events.limits import Unusable
from streamrec.events.paths import Path, parse_path
from streamrec.events.presets import PRESETS
from streamrec.events.settings import InputSettings

# Usual names, most telling first. Two columns of the same rank are ambiguous.
USUAL_NAMES = {
    "user": (
        "user userid uid customerid memberid reviewerid shopperid buyerid",
        "users customer username customernumber customerno member membernumber accountid",
        "visitorid visitor anonymousid userpseudoid clientid distinctid",
        "sessionid session usersession",
    ),
    "item": (
        "item itemid iid productid movieid articleid bookid trackid songid videoid contentid",
        "sku stockcode asin isbn aid itemids productids productcode itemcode businessid",
        "items product products movie article book track song video",
        "itemname productname itemdescription",
    ),
    "time": (
        "time timestamp ts datetime eventtime eventtimestamp eventts unixtime unixreviewtime"
        " timestampms timestampmicros timestamputc occurredat",
        "date eventdate invoicedate orderdate purchasedate transactiondate reviewtime tdat"
        " orderedat purchasedat viewedat ordertime epoch",
        "createdat created createdon day",
    ),
    "type": ("eventtype eventname event action behaviortype interactiontype", "type"),
    "rating": ("rating ratings overall stars bookrating", "score"),
}
_RANKS = {
    role: {name: rank for rank, names in enumerate(ranks) for name in names.split()}
    for role, ranks in USUAL_NAMES.items()
}
_LISTED = 30

# For each role, the places to look in turn.
Mapping = dict[str, tuple[Path, ...]]


class Mapper:
    """Applies the settings, the preset and the usual names to the fields that an input has."""

    def __init__(self, settings: InputSettings, ratings: bool = False) -> None:
        self.preset = PRESETS[settings.preset]
        self.removals = {type_key(name) for name in settings.removals or self.preset.removals}
        self.events = {type_key(name) for name in settings.events or self.preset.events}
        if not settings.removals:
            # A type that the user counts is not one of the preset's removals.
            self.removals -= self.events
        self.roles = ["user", "item", "time"]
        self.roles += ["type"] * bool(self.events or self.removals) + ["rating"] * ratings
        given = {role: getattr(settings, role) for role in self.roles}
        self.named = self.preset.fields | {
            role: "|".join(name) if isinstance(name, tuple) else str(name)
            for role, name in given.items()
            if name is not None
        }

    def ignores(self, kind: object) -> bool:
        key = type_key(kind)
        return bool(self.events) and key not in self.events and key not in self.removals

    def for_columns(self, columns: Sequence[str], presumed: dict[str, int]) -> dict[str, list[int]]:
        """The positions of each role's columns, from 0. `presumed` stands in for a header."""
        fields: list[Path] = [(column,) for column in columns]
        chosen = {}
        for role in self.roles:
            if role in self.named:
                chosen[role] = self._named_columns(role, columns)
            elif role in presumed:
                chosen[role] = [presumed[role]]
            elif found := _usual(role, fields, needed=role != "rating"):
                chosen[role] = [fields.index(found[0])]
        if chosen["user"] == chosen["item"]:
            raise Unusable(
                "one column can't be both user and item. "
                f"Choose with --user and --item from {listing(columns)}"
            )
        return chosen

    def for_fields(self, fields: Sequence[Path], *, needs_time: bool) -> Mapping:
        mapping: Mapping = {}
        for role in self.roles:
            if role in self.named:
                mapping[role] = self._named_paths(role, fields)
            elif role == "time":
                # A time elsewhere, such as user.created_at, is not the event's.
                item = mapping["item"][0]
                near = [field for field in fields if field[:-1] == item[: len(field) - 1]]
                mapping[role] = _usual(role, near, needed=needs_time)
            else:
                mapping[role] = _usual(role, fields, needed=role != "rating")
        if self.preset.spare_time:
            mapping["time"] += (parse_path(self.preset.spare_time),)
        return {role: paths for role, paths in mapping.items() if paths}

    def type_paths(self, fields: Sequence[Path]) -> tuple[Path, ...]:
        if "type" not in self.roles:
            return ()
        return self._named_paths("type", fields) or _usual("type", fields, needed=False)

    def recognises(self, cells: Sequence[str]) -> int:
        """How many roles have a column, if these cells are a header."""
        keys = {name_key(cell) for cell in cells}
        named = {role: _choices(name) for role, name in self.named.items()}
        return sum(
            any(name_key(name) in keys and not name.isdecimal() for name in named.get(role, ()))
            or bool(keys & _RANKS[role].keys())
            for role in ("user", "item", "time")
        )

    def _named_paths(self, role: str, fields: Sequence[Path]) -> tuple[Path, ...]:
        names = _choices(self.named[role]) if role in self.named else []
        return tuple(path_as_spelt(name, fields) for name in names)

    def _named_columns(self, role: str, columns: Sequence[str]) -> list[int]:
        name = self.named[role]
        found = [
            column_named(role, each, columns)
            for each in ([name] if name in columns else _choices(name))
        ]
        present = [position for position in found if position is not None]
        # A preset lists more fields than any one export has.
        if not present or (None in found and name != self.preset.fields.get(role)):
            raise Unusable(
                f"{_option(role)} {name} names no column. The columns are {listing(columns)}"
            )
        return present


def _option(role: str) -> str:
    return f"--{role}" if role in ("user", "item", "time") else f"--set input.{role}"


def type_key(kind: object) -> str:
    return str(kind).strip().casefold()


def describe(mapping: Mapping) -> str:
    return ", ".join(
        f"{role} = {'|'.join('.'.join(path) for path in paths)}" for role, paths in mapping.items()
    )


def _choices(names: str) -> list[str]:
    return [name.strip() for name in re.split("[|,]", names)]


def name_key(name: str) -> str:
    """A name without its case, its spacing, and a remark such as `(UTC)` or RecBole's `:token`."""
    return re.sub(r"\(.*|:(?:token|float)$|[\W_]", "", name[:200].casefold())


def column_named(role: str, name: str, columns: Sequence[str]) -> int | None:
    exact = [at for at, column in enumerate(columns) if column == name]
    if not exact and name.isdecimal():
        return int(name) - 1 if 1 <= int(name) <= len(columns) else None
    found = exact or [at for at, column in enumerate(columns) if name_key(column) == name_key(name)]
    if len(found) > 1:
        raise Unusable(
            f"several columns are called {name}: give {_option(role)} a position. "
            f"The columns are {listing(columns)}"
        )
    return found[0] if found else None


def path_as_spelt(name: str, fields: Sequence[Path]) -> Path:
    """A named path, in the case and spacing that the input uses."""
    path = parse_path(name)
    keys = [name_key(step) for step in path]
    alike = [
        field for field in fields if len(field) == len(path) and list(map(name_key, field)) == keys
    ]
    return alike[0] if len(alike) == 1 else path


def _usual(role: str, fields: Sequence[Path], *, needed: bool) -> tuple[Path, ...]:
    ranks = {field: rank for field in fields if (rank := _rank(role, field))}
    best = min(ranks.values(), default=None)
    found = tuple(field for field in fields if best and ranks.get(field) == best)
    if len(found) == 1 or not (found or needed):
        return found
    rivals = " and ".join(".".join(field) for field in found[:_LISTED])
    problem = f"{rivals} could each be the {role}" if found else f"no name stands for the {role}"
    names = listing([".".join(field) for field in fields])
    raise Unusable(f"{problem}. Choose with {_option(role)} from {names}")


def _rank(role: str, field: Path) -> tuple[int, int] | None:
    """Outer fields win. `user.id` and `products[].id` count as `user` and `products`."""
    if len(field) > 1 and name_key(field[-1]) == "id":
        field = field[:-1]
    rank = _RANKS[role].get(name_key(field[-1]))
    return None if rank is None else (len(field), rank)


def listing(names: Sequence[str]) -> str:
    more = f" and {len(names) - _LISTED} more" if len(names) > _LISTED else ""
    return ", ".join(name[:60] for name in names[:_LISTED]) + more or "no fields"
