"""Which columns or fields of a catalogue file hold the item, title, categories and hidden flag."""

from collections.abc import Sequence

from streamrec.events.limits import Unusable
from streamrec.events.mapping import (
    USUAL_NAMES,
    Mapper,
    Mapping,
    column_named,
    listing,
    name_key,
    path_as_spelt,
)
from streamrec.events.paths import Path
from streamrec.events.settings import InputSettings

# Usual names, most telling first. Two columns of the same rank are ambiguous.
_NAMES = {
    "item": (USUAL_NAMES["item"][0], "id " + USUAL_NAMES["item"][1], USUAL_NAMES["item"][2]),
    "title": (
        "title itemtitle producttitle movietitle booktitle",
        "name itemname productname",
        "description itemdescription",
    ),
    "categories": (
        "categories category itemcategory productcategory categoryname genres genre",
        "categorycode producttype",
        "categoryid tags",
    ),
    "hidden": ("hidden ishidden hide",),
}
ROLES = list(_NAMES)
_RANKS = {
    role: {name: rank for rank, names in enumerate(ranks) for name in names.split()}
    for role, ranks in _NAMES.items()
}


class CatalogueMapper(Mapper):
    """Lets the readers of logs read a catalogue. `named` has the columns that the user chose."""

    def __init__(self, named: dict[str, str]) -> None:
        super().__init__(InputSettings())
        self.roles, self.named = ROLES, named
        self.description = ""

    def recognises(self, cells: Sequence[str]) -> int:
        keys = {name_key(cell) for cell in cells}
        named = {role: name_key(name) for role, name in self.named.items() if not name.isdecimal()}
        return sum(named.get(role) in keys or bool(keys & _RANKS[role].keys()) for role in ROLES)

    def for_columns(self, columns: Sequence[str], presumed: dict[str, int]) -> dict[str, list[int]]:
        headless = columns[0].startswith("column 1 (")
        if presumed and len(columns) == 3 and not (self.named or _starts_with_digit(columns[2])):
            chosen = {"item": 0, "title": 1, "categories": 2}  # as MovieLens has it
        elif headless or self.recognises(columns):
            chosen = self._choose(columns)
        else:
            raise Unusable(
                "its first line names no known column. Add a header such as item,title,categories, "
                f"or choose by name with --item and --title from {listing(columns)}"
            )
        self._describe({role: columns[at] for role, at in chosen.items()})
        # Tables expect a user and a time, which nothing here reads.
        chosen |= dict.fromkeys(("user", "time"), chosen["item"])
        return {role: [at] for role, at in chosen.items()}

    def for_fields(self, fields: Sequence[Path], *, needs_time: bool) -> Mapping:
        if not fields:
            return {}
        places = self._choose([".".join(field) for field in fields])
        self._describe({role: ".".join(fields[at]) for role, at in places.items()})
        # A field such as `hidden` may first appear after the objects that were sampled.
        later = {role: (path_as_spelt(self.named.get(role, role), fields),) for role in ROLES}
        return later | {role: (fields[at],) for role, at in places.items()}

    def _choose(self, columns: Sequence[str]) -> dict[str, int]:
        chosen = {}
        for role, name in self.named.items():
            if (at := column_named(role, name, columns)) is None:
                raise Unusable(f"--{role} {name} names no column. There are {listing(columns)}")
            chosen[role] = at
        for role in ROLES:
            if role not in chosen and (at := _usual(role, columns, {*chosen.values()})) is not None:
                chosen[role] = at
        if "item" not in chosen or len(chosen) == 1:
            wanted = "--title, --categories or --hidden" if "item" in chosen else "--item"
            raise Unusable(f"a column is missing. Choose it with {wanted} from {listing(columns)}")
        return {role: chosen[role] for role in ROLES if role in chosen}

    def _describe(self, names: dict[str, str]) -> None:
        self.description = ", ".join(f"{role} = {name}" for role, name in names.items())


def _starts_with_digit(unnamed_column: str) -> bool:
    """Tells a log's column of times from categories, by the first value that its name shows."""
    return unnamed_column.partition("(")[2][:1].isdigit()


def _usual(role: str, columns: Sequence[str], taken: set[int]) -> int | None:
    ranks = {
        at: _RANKS[role].get(name_key(name)) for at, name in enumerate(columns) if at not in taken
    }
    best = min((rank for rank in ranks.values() if rank is not None), default=-1)
    found = [at for at, rank in ranks.items() if rank == best]
    if len(found) > 1:
        rivals = " and ".join(columns[at] for at in found)
        raise Unusable(f"{rivals} could each be the {role}. Choose with --{role}")
    return found[0] if found else None
