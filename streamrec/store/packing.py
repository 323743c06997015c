"""Turning a command into bytes, without redis-py's look at each argument."""

from typing import Any

import hiredis


class Packer:
    """A commit has thousands of arguments, which redis-py takes five times as long to pack."""

    def pack(self, name: str | bytes, *arguments: Any) -> list[bytes]:
        return [hiredis.pack_command((*name.split(), *arguments))]
