"""What one row or message may hold. Anything past a limit is rejected."""

ID_LENGTH = 512
MESSAGE_SIZE = 8 * 2**20
NESTING = 64
EVENTS_PER_MESSAGE = 10_000
# How much of a rejected row or message is kept.
CONTENT_LENGTH = 1_000

TOO_LARGE = f"it is larger than {MESSAGE_SIZE // 2**20} MiB"
TOO_DEEP = f"it is nested more than {NESTING} levels deep"
TOO_MANY = f"it holds more than {EVENTS_PER_MESSAGE:,} events"


class Unusable(ValueError):
    """Why a value, row or message is rejected. It quotes no value, since `forget` won't look."""
