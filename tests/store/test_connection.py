import logging
import subprocess
import traceback
from types import SimpleNamespace

import pytest
import redis

from streamrec import Reader
from streamrec.errors import SettingsError, StreamrecError, Unavailable
from streamrec.settings import Settings
from streamrec.store.connection import call, connect
from streamrec.store.namespace import ingest
from streamrec.store.writer import Writer
from tests.reference import batch_of
from tests.store.support import (
    EVENTS,
    NEW,
    REMAINING,
    SETTINGS,
    assert_holds,
    dump,
    fill,
    grant,
    use_every_right,
    written,
)
from tools import servers

PASSWORD = "s3cret"
QUICK_SYNC = "--repl-diskless-sync-delay", "0"


def replica_of(primary, *arguments):
    return servers.Redis("--replicaof", servers.HOST, str(primary.port), *arguments)


def test_a_single_redis_sees_no_early_connection_and_no_extra_command():
    with servers.Redis() as server, redis.Redis.from_url(server.url) as watcher:
        ingest(watcher, "shop", {}, [batch_of(EVENTS)])

        def traffic(work):
            watcher.config_resetstat()
            work()
            commands = {name: stat["calls"] for name, stat in watcher.info("commandstats").items()}
            return watcher.info("stats")["total_connections_received"], commands

        assert traffic(lambda: Reader(server.url, "shop"))[0] == 0
        with redis.Redis.from_url(server.url) as plain:
            expected = traffic(lambda: Reader(plain, "shop").recommend("u1"))
        assert traffic(lambda: Reader(server.url, "shop").recommend("u1")) == expected


def test_a_reader_uses_a_replica_and_a_writer_is_turned_away():
    with servers.Redis(*QUICK_SYNC) as primary, replica_of(primary) as replica:
        client = connect(primary.url)
        servers.wait_for(replica.in_step, "The replica did not catch up")
        fill(client, "shop")
        client.set("copied", 1)
        servers.wait_for(lambda: replica.ask("GET", "copied"), "The replica lags")
        assert_holds(connect(replica.url), "shop", REMAINING, Reader(replica.url, "shop"))
        with pytest.raises(Unavailable, match="read-only replica"):
            ingest(connect(replica.url), "shop", {}, [])


def test_rows_from_a_replica_that_lags_do_not_stay_in_the_cache(client, namespace):
    class Balancer:
        """Sends the first command of a lookup to Redis, and other MGETs to an old copy."""

        old = None

        def execute_command(self, name, *keys, **options):
            if self.old and name == "MGET" and not keys[1].endswith(b"catalogue-version"):
                return [self.old.get(key, (None, None))[1] for key in keys]
            return client.execute_command(name, *keys, **options)

    balancer = Balancer()
    reader = Reader(balancer, namespace)
    with Writer(client, namespace, SETTINGS) as writer:
        writer.load()
        for events in (EVENTS[:100], EVENTS[100:]):
            balancer.old = dump(client, namespace)
            writer.write(batch_of(events))
            writer.settle()
    reader.recommend("u1")
    balancer.old = None
    assert_holds(client, namespace, EVENTS, reader)


def test_clients_follow_a_sentinels_fail_over():
    login = "--requirepass", PASSWORD, "--masterauth", PASSWORD
    lines = f"sentinel auth-pass main {PASSWORD}", "requirepass other"
    with servers.Redis(*QUICK_SYNC, *login) as primary, replica_of(primary, *login) as replica:
        copy = connect(f"redis://:{PASSWORD}@{replica.address}/2")
        servers.wait_for(lambda: copy.info()["master_link_status"] == "up", "No replica")
        with servers.Sentinel(primary, *lines) as sentinel, servers.Redis() as no_sentinel:
            no_sentinel.kill()
            hosts = f"{no_sentinel.address},{sentinel.address}"
            url = f"redis+sentinel://:{PASSWORD}@{hosts}/main/2?sentinel_password=other"
            client, reader = connect(url), Reader(url, "shop")
            fill(client, "shop")
            history = reader.history("u1")
            servers.wait_for(lambda: dump(copy, "shop") == dump(client, "shop"), "No copy")
            copy.config_resetstat()
            assert Reader(f"{url}&replica=true", "shop").history("u1") == history
            assert "cmdstat_mget" in copy.info("commandstats")
            primary.kill()
            servers.wait_for(lambda: written(client, reader, "shop"), "No fail-over was followed")
            assert_holds(client, "shop", [*REMAINING, NEW], reader)


def test_tls_checks_the_certificate(tmp_path):
    key, certificate, port = tmp_path / "key.pem", tmp_path / "cert.pem", servers.free_port()
    request = "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=test"
    names = "-addext", f"subjectAltName=IP:{servers.HOST}"
    made = [*request.split(), *names, "-keyout", key, "-out", certificate]
    subprocess.run(made, check=True, capture_output=True)
    files = {"tls-cert-file": certificate, "tls-key-file": key, "tls-ca-cert-file": certificate}
    arguments = [str(part) for name, file in files.items() for part in (f"--{name}", file)]
    mine = f"ssl_certfile={certificate}&ssl_keyfile={key}"
    trust = f"{mine}&ssl_ca_certs={certificate}"
    with servers.Redis("--tls-port", str(port), *arguments):
        url = f"rediss://{servers.HOST}:{port}"
        fill(connect(f"{url}?{trust}"), "shop")
        history = Reader(f"{url}?{trust}", "shop").history("u1")
        assert set(history) == {item for user, item, _ in EVENTS if user == "u1"}
        with pytest.raises(Unavailable, match="certificate"):
            Reader(f"{url}?{mine}", "shop").history("u1")
        asked = servers.free_port()
        lines = [f"{name} {file}" for name, file in files.items()]
        lines += f"tls-port {asked}", "tls-replication yes"
        with servers.Sentinel(SimpleNamespace(port=port), *lines):
            url = f"rediss+sentinel://{servers.HOST}:{asked}/main?{trust}"
            assert Reader(url, "shop").history("u1") == history


def test_the_documented_acl_rules_are_enough_and_a_missing_one_tears_nothing():
    with servers.Redis() as server:
        reader, writer = grant([server])
        use_every_right(reader, writer)
        with pytest.raises(Unavailable, match="ACL rules"):
            Reader(reader, "other").recommend("u1")
        with pytest.raises(Unavailable, match="ACL rules"):
            ingest(connect(reader), "shop", {}, [])
        server.ask("ACL", "SETUSER", "writer", "-append", "-ltrim")
        with pytest.raises(SettingsError, match=r"grant \+append \+ltrim"):
            ingest(connect(writer), "shop", {}, [batch_of(EVENTS)])
        assert server.ask("DBSIZE") == "0"


@pytest.fixture(scope="module")
def addresses():
    with servers.Redis() as server, servers.Sentinel(server) as sentinel, servers.Redis() as dead:
        dead.kill()
        yield {"redis": server.address, "sentinel": sentinel.address, "dead": dead.address}


@pytest.mark.parametrize(
    ("url", "complaint"),
    [
        ("redis://ana:s3cret@{redis}", "refused the login"),
        ("redis://ana:s3cret@{dead}", "Cannot reach"),
        ("redis://{dead}?password=s3cret", "Cannot reach"),
        ("redis://{sentinel}?ssl_password=s3cret", "not valid"),
        ("redis://{sentinel}", "names a sentinel"),
        ("redis://{dead}/s3cret@{dead}", "not valid"),
        ("redis://{dead}#s3cret@{dead}", "not valid"),
        ("redis://{dead}/shop", "not valid"),
        ("ana:s3cret@{dead}", "not valid"),
        ("redis+sentinel://:s3cret@{sentinel}", "not valid"),
        ("redis+sentinel://:s3cret@{sentinel}/other", "No sentinel names"),
        ("redis+sentinel://{dead}/main?sentinel_password=s3cret", "No sentinel names"),
    ],
)
def test_a_failure_names_its_cause_and_no_password(addresses, caplog, url, complaint):
    caplog.set_level(logging.DEBUG)
    url, shown = url.format_map(addresses), []

    def attempt():
        client = connect(url)
        shown.append(repr(client))
        call(client, "GET", "key")

    with pytest.raises(StreamrecError, match=complaint) as caught:
        attempt()
    shown += *traceback.format_exception(caught.value), caplog.text, repr(Settings(redis=url))
    assert PASSWORD not in "".join(shown)
