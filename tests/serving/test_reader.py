"""The reader in other people's programs: imports, threads, forks, asyncio and outages."""

import asyncio
import inspect
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from streamrec import AsyncReader, Reader
from streamrec.errors import SettingsError, Unavailable
from streamrec.events.batch import DAY
from tests.cases import START
from tests.reference import batch_of
from tests.serving.shop import BASKETS, Counting, Shop, camping, names
from tools import servers

_LIGHT = """
import sys
from streamrec import AsyncReader, Reader
reader = Reader(*sys.argv[1:])
assert reader.recommend("dee", category="kit") and list(reader.export())
print(*{"numba", "scipy", "kafka", "duckdb"} & sys.modules.keys())
"""


def test_reading_loads_no_heavy_library(shop):
    shop.file_under("kit", "mat")
    command = [sys.executable, "-c", _LIGHT, shop.url, shop.namespace]
    assert subprocess.check_output(command, text=True).strip() == ""


def test_threads_share_a_reader_while_events_come(shop, model):
    reader = Reader(shop.url, shop.namespace)

    def read(_):
        return [names(reader.recommend("cy", 2, model)) for _ in range(60)]

    with shop.writer() as writer, ThreadPoolExecutor(3) as pool:
        writer.load()
        reads = pool.map(read, range(3))
        for n in range(15):
            writer.write(batch_of([(f"u{n}", item, START + DAY) for item in ("tent", f"i{n}")]))
            writer.refresh(0.001)
        for listed in (listed for lists in reads for listed in lists):
            assert len(set(listed) - set(BASKETS["cy"].split())) == 2


@pytest.mark.parametrize(("model", "most"), [("pknn", 5), ("blend", 3)])
def test_a_read_after_a_commit_takes_few_round_trips(shop, model, most):
    with shop.writer() as writer:
        writer.load()
        shop.reader.recommend("dee", model=model)
        for user in ("ana", "eli"):
            writer.write(batch_of([(user, "mat", START + DAY)]))
            writer.settle()
        sent = shop.client.during(lambda: shop.reader.recommend("dee", model=model))
    assert len(sent) <= most


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_process_uses_connections_of_its_own(shop):
    reader = Reader(shop.url, shop.namespace)
    expected = {user: reader.history(user) for user in ("ana", "eli")}
    child = os.fork()
    user, right = "ana" if child else "eli", False
    try:
        right = all(reader.history(user) == expected[user] for _ in range(200))
    finally:
        if not child:
            os._exit(0 if right else 1)
    assert (right, os.waitpid(child, 0)[1]) == (True, 0)


def test_a_reader_outlives_its_connections_and_says_when_redis_is_down():
    with servers.Redis() as server:
        shop = Shop(server.url, "shop").ingest(camping())
        reader = Reader(server.url, "shop")
        expected = reader.recommend("dee")
        for _ in range(3):
            assert shop.client.client_kill_filter(_type="normal")
            assert reader.recommend("dee") == expected
    with pytest.raises(Unavailable, match="Cannot reach Redis"):
        reader.recommend("dee")


def test_every_lookup_has_a_coroutine():
    lookups = {name for name in vars(Reader) if not name.startswith("_")}
    for name in lookups - {"export"}:
        assert inspect.iscoroutinefunction(getattr(AsyncReader, name)), name
    assert inspect.isasyncgenfunction(AsyncReader.export)


def test_the_async_reader_gives_the_same_answers(market):
    async def lookups():
        reader = AsyncReader(market.url, market.namespace)
        with pytest.raises(SettingsError):
            await reader.trending(0)
        lists = await asyncio.gather(*(reader.recommend(f"u{n}", 3, offset=1) for n in range(30)))
        return lists, [pair async for pair in reader.export(2)]

    lists, exported = asyncio.run(lookups())
    assert lists == [market.reader.recommend(f"u{n}", 3, offset=1) for n in range(30)]
    assert exported == list(market.reader.export(2))


def test_the_loop_runs_on_while_redis_keeps_a_lookup_waiting(market):
    answer = threading.Event()

    class Slow(Counting):
        def execute_command(self, *command, **options):
            assert answer.wait(10), "the loop was blocked"
            return super().execute_command(*command, **options)

    async def lookups():
        reader = AsyncReader(Slow.from_url(market.url), market.namespace)
        asyncio.get_running_loop().call_later(0.05, answer.set)
        return await asyncio.gather(reader.recommend("u0"), anext(reader.export()))

    listed, (_, exported) = asyncio.run(lookups())
    assert len(listed) == len(exported) == 10
