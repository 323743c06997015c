"""What one row or message may hold. Anything past a limit is rejected."""

ID_LENGTH = 512
MESSAGE_SIZE = 8 * 2**20
NESTING = 64
EVENTS_PER_MESSAGE = 10_000
# How much of a rejected row or message is kept.
CONTENT_LENGTH = 1_000


class Unusable(ValueError):
    """Why a value, row or message is rejected. It quotes no value, since `forget` won't look."""
