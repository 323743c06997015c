"""Errors that a user can act on."""


class StreamrecError(Exception):
    """Says in one line what was wrong, where, and what to do next."""


class SettingsError(StreamrecError, ValueError):
    """A setting or an argument is unknown or out of range."""


class InputError(StreamrecError):
    """A log or a topic cannot be read as events."""


class Unavailable(StreamrecError):
    """Redis or Kafka cannot be reached, or refuses the work."""


class EmptyNamespace(StreamrecError):
    """Nothing has been written to the namespace."""


class NamespaceBusy(StreamrecError):
    """Another live process owns the namespace."""


class Fenced(StreamrecError):
    """Redis no longer holds this writer's last commit, so the writer must load again."""


class Damaged(StreamrecError):
    """A value in Redis is missing, or is not what a writer left there."""

    def __init__(self, what: str) -> None:
        super().__init__(
            f"The namespace is damaged ({what}): run `streamrec verify --repair`, "
            "or restore a backup"
        )
