"""Commands that describe a namespace or the settings."""

import functools

from streamrec.cli.options import Call, command
from streamrec.cli.output import print_json, print_table


@command(name="settings")
def list_settings(call: Call) -> None:
    """List every setting with its default."""
    from streamrec.settings import Settings, declared

    defaults = Settings()
    rows = [
        {
            "name": name,
            "default": functools.reduce(getattr, name.split("."), defaults),
            "meaning": field.type.extra_json_schema["description"],
        }
        for name, field in declared()
    ]
    if call.as_json:
        print_json(rows)
    else:
        print_table([row["name"], repr(row["default"]), row["meaning"]] for row in rows)


COMMANDS = [list_settings]
