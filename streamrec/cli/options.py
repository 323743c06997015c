"""The options that commands share, and how they become settings."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from streamrec.errors import StreamrecError

if TYPE_CHECKING:
    from streamrec.settings import Settings

# Shortcuts for settings: the setting's dotted name, and its option.
REDIS = {
    "redis": click.Option(["--redis"], metavar="URL", help="[default: redis://localhost:6379/0]"),
    "namespace": click.Option(["--namespace"], metavar="NAME", help="[default: streamrec]"),
}
KAFKA = {
    "kafka": click.Option(["--kafka"], metavar="HOST:PORT", help="Brokers, with commas between."),
    "topic": click.Option(["--topic"], multiple=True, metavar="TOPIC", help="Topic of events."),
}
COLUMNS = {
    f"input.{role}": click.Option(
        [f"--{role}", f"{role}_column"],
        metavar="COLUMN",
        help=f"Name, position or field path of the {role}.",
    )
    for role in ("user", "item", "time")
} | {
    "input.time_format": click.Option(
        ["--time-format"], metavar="FORMAT", help="How times are written, such as %d/%m/%Y."
    )
}
_COMMON = [
    click.Option(
        ["--config"],
        type=click.Path(dir_okay=False, path_type=Path),
        envvar="STREAMREC_CONFIG",
        help="A TOML file of settings.",
    ),
    click.Option(
        ["--set", "assignments"],
        multiple=True,
        metavar="NAME=VALUE",
        help="One setting, such as pknn.k=100. Repeatable.",
    ),
    click.Option(["--json", "as_json"], is_flag=True, help="Print only JSON."),
]


@dataclass(frozen=True)
class Call:
    """What every command is told: the settings, and how to print."""

    settings: "Settings"
    # The model settings that the user named; a namespace keeps its own for the rest.
    named_model_settings: dict[str, Any]
    as_json: bool


def command(
    *shortcuts: dict[str, click.Option], name: str | None = None
) -> Callable[[Callable[..., None]], click.Command]:
    """Makes a command of a function that takes a `Call` first, then its own click parameters."""
    options = {setting: option for group in shortcuts for setting, option in group.items()}

    def decorate(function: Callable[..., None]) -> click.Command:
        @functools.wraps(function)
        def run(config: Path | None, assignments: list[str], as_json: bool, **given: Any) -> None:
            from streamrec import settings

            try:
                values = settings.named(config, assignments)
                for setting, option in options.items():
                    if (value := given.pop(str(option.name))) not in (None, ()):
                        values[setting] = ",".join(value) if option.multiple else value
                chosen = settings.override(settings.Settings(), values)
                function(Call(chosen, settings.model_part(values), as_json), **given)
            except StreamrecError as error:
                raise click.ClickException(str(error)) from None

        made = click.command(name)(run)
        made.params += [*options.values(), *_COMMON]
        return made

    return decorate
