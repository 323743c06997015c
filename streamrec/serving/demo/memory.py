"""A Redis that lives in this process."""

from collections.abc import Iterable

from fakeredis import FakeRedis, FakeRedisConnection

from streamrec.store.connection import Client

_PIECE = 4096


def redis_in_memory() -> Client:
    return FakeRedis(connection_class=_Piecemeal)


class _Piecemeal(FakeRedisConnection):
    """fakeredis copies its whole buffer for each argument, so a commit goes in small pieces."""

    def send_packed_command(self, command: Iterable[bytes], check_health: bool = True) -> None:
        whole = b"".join(command)
        pieces = (whole[start : start + _PIECE] for start in range(0, len(whole), _PIECE))
        super().send_packed_command(pieces, check_health)
