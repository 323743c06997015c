"""Every setting, and how a TOML file, `STREAMREC_*` variables and `--set` combine."""

import difflib
import os
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import msgspec
from msgspec import Meta, Struct, inspect

from streamrec.errors import SettingsError
from streamrec.events.settings import InputSettings
from streamrec.models.settings import ModelSettings
from streamrec.serving.http.settings import HttpSettings
from streamrec.serving.settings import MetricsSettings
from streamrec.stream.settings import StreamSettings

S = TypeVar("S", bound=Struct)
PREFIX = "STREAMREC_"
# These variables steer the command or the tests, and are no settings.
_OTHER_VARIABLES = (f"{PREFIX}CONFIG", f"{PREFIX}TEST_")


class Settings(ModelSettings, frozen=True):
    redis: Annotated[str, Meta(description="URL of Redis")] = "redis://localhost:6379/0"
    namespace: Annotated[str, Meta(description="Prefix of every key in Redis")] = "streamrec"
    kafka: Annotated[str, Meta(description="Brokers, as HOST:PORT with commas between")] = ""
    topic: Annotated[list[str], Meta(description="Topics that hold the events")] = msgspec.field(
        default_factory=list
    )
    input: InputSettings = InputSettings()
    stream: StreamSettings = msgspec.field(default_factory=StreamSettings)
    http: HttpSettings = HttpSettings()
    metrics: MetricsSettings = MetricsSettings()
    log_format: Annotated[
        Literal["text", "json"], Meta(description="How `consume` and `serve` write their log")
    ] = "text"

    def __repr__(self) -> str:
        """Leaves out the rest, which holds passwords and keys."""
        return f"Settings(namespace={self.namespace!r}, ...)"


def declared(section: type[Struct] = Settings, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each setting's dotted name, with its declaration."""
    info = inspect.type_info(section)
    assert isinstance(info, inspect.StructType)
    for field in info.fields:
        if isinstance(field.type, inspect.StructType):
            yield from declared(field.type.cls, f"{prefix}{field.name}.")
        else:
            yield prefix + field.name, field


def named(config: Path | None = None, assignments: Sequence[str] = ()) -> dict[str, Any]:
    """What the user named, by dotted name. Assignments win over variables, and those over files."""
    values = flatten(_read_toml(config)) if config else {}
    values.update(_from_environment())
    for assignment in assignments:
        name, equals, value = assignment.partition("=")
        if not equals:
            raise SettingsError("--set takes NAME=VALUE, such as --set pknn.k=100")
        values[name.strip()] = value
    return values


def override(base: S, values: Mapping[str, Any]) -> S:
    """`base` with some settings changed. Values may be text, as on a command line."""
    kinds = {name: _kind(field) for name, field in declared(type(base))}
    tree = msgspec.to_builtins(base)
    for name, value in flatten(values).items():
        *path, leaf = _path(name, kinds)
        if isinstance(value, str):
            value = _from_text(name, value, kinds.get(name))
        branch = tree
        for step in path:
            branch = branch[step]
        branch[leaf] = value
    try:
        return msgspec.convert(tree, type(base), strict=False)
    except msgspec.ValidationError as error:
        problem, _, where = str(error).replace("`", "").partition(" - at $.")
        raise SettingsError(f"Fix the setting {where}: {problem}" if where else problem) from None


def model_part(values: Mapping[str, Any]) -> dict[str, Any]:
    """Those of the named settings that a namespace records."""
    recorded = ModelSettings.__struct_fields__
    return {name: value for name, value in values.items() if name.split(".")[0] in recorded}


def flatten(tree: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested tables as dotted names."""
    values = {}
    for name, value in tree.items():
        if isinstance(value, Mapping):
            values.update(flatten(value, f"{prefix}{name}."))
        else:
            values[prefix + name] = value
    return values


def _kind(field: Any) -> Any:
    return field.type.type if isinstance(field.type, inspect.Metadata) else field.type


def _path(name: str, kinds: Mapping[str, Any]) -> list[str]:
    if name in kinds:
        return name.split(".")
    for table, kind in kinds.items():
        if isinstance(kind, inspect.DictType) and name.startswith(f"{table}."):
            return [*table.split("."), name.removeprefix(f"{table}.")]
    close = difflib.get_close_matches(name, kinds, n=1)
    hint = f"did you mean {close[0]}?" if close else "`streamrec settings` lists them all"
    raise SettingsError(f"There is no setting {name!r}: {hint}")


def _from_text(name: str, text: str, kind: Any) -> Any:
    """Lists and tables from text; msgspec converts the rest."""
    if isinstance(kind, inspect.DictType) or (
        isinstance(kind, inspect.CollectionType) and text.startswith("[")
    ):
        try:
            return tomllib.loads(f"value = {text}")["value"]
        except tomllib.TOMLDecodeError as error:
            raise SettingsError(f"Fix the setting {name}: it is not TOML ({error})") from None
    if isinstance(kind, inspect.CollectionType):
        return [part.strip() for part in text.split(",") if part.strip()]
    return text


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text("utf-8-sig"))
    except (OSError, ValueError) as error:
        raise SettingsError(f"Cannot read the config file {path}: {error}") from None


def _from_environment() -> Iterator[tuple[str, str]]:
    """`STREAMREC_PKNN_K` and `STREAMREC_PKNN__K` both name `pknn.k`."""
    kinds = {name: _kind(field) for name, field in declared()}
    names = {name.replace(".", "_"): name for name in kinds}
    tables = [name for name, kind in kinds.items() if isinstance(kind, inspect.DictType)]
    for variable, value in os.environ.items():
        if not variable.startswith(PREFIX) or variable.startswith(_OTHER_VARIABLES):
            continue
        flat = variable.removeprefix(PREFIX).lower().replace("__", "_")
        table = next((t for t in tables if flat.startswith(t.replace(".", "_") + "_")), None)
        if table:
            yield f"{table}.{flat[len(table) + 1 :]}", value
        elif flat in names:
            yield names[flat], value
        elif close := difflib.get_close_matches(flat, names, n=1, cutoff=0.8):
            # Only near misses are refused: Kubernetes sets STREAMREC_PORT and the like by itself.
            raise SettingsError(
                f"{variable} is no setting: did you mean {PREFIX}{close[0].upper()}?"
            )
