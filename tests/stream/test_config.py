import pytest
from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer

from streamrec.errors import SettingsError
from streamrec.settings import Settings, override
from streamrec.stream.config import client_config
from streamrec.stream.topics import control_topic_name, event_topic_names


def config(client=KafkaConsumer, **named):
    values = {f"stream.client.{name}": value for name, value in named.items()}
    return client_config(override(Settings(), {"kafka": "a:1, b:2", **values}), client)


@pytest.mark.parametrize(
    ("name", "written", "value"),
    [
        ("fetch_max_wait_ms", "250", 250),
        ("fetch_max_wait_ms", 250, 250),
        ("ssl_check_hostname", "false", False),
        ("ssl_check_hostname", "False", False),
        ("receive_buffer_bytes", "65536", 65536),
        ("api_version", "2.8", (2, 8)),
        ("api_version", [2, 8], (2, 8)),
        ("security_protocol", "sasl_ssl", "SASL_SSL"),
        ("sasl_plain_password", "007", "007"),
        ("sasl_plain_password", 1234, "1234"),
    ],
)
def test_values_get_the_type_that_the_library_expects(name, written, value):
    found = config(**{name: written})[name]
    assert (found, type(found)) == (value, type(value))


def test_names_may_have_dots():
    assert config(**{"security.protocol": "SSL"})["security_protocol"] == "SSL"


@pytest.mark.parametrize("client", [KafkaConsumer, KafkaProducer, KafkaAdminClient])
def test_each_client_gets_only_its_own_settings(client):
    found = config(client, compression_type="lz4", check_crcs="false", ssl_cafile=__file__)
    assert found.keys() <= client.DEFAULT_CONFIG.keys()
    assert (found["ssl_cafile"], found["bootstrap_servers"]) == (__file__, ["a:1", "b:2"])


@pytest.mark.parametrize(
    ("named", "message"),
    [
        ({"sasl_plain_pasword": "hunter2"}, "did you mean sasl_plain_password"),
        ({"fetch_max_wait_ms": "soon"}, "stream.client.fetch_max_wait_ms"),
        ({"ssl_cafile": "none.pem"}, "there is no file none.pem"),
        ({"acks": "0"}, "cannot be changed"),
        ({"auto_offset_reset": "latest"}, "use --from"),
    ],
)
def test_bad_settings_are_refused(named, message):
    with pytest.raises(SettingsError, match=message) as refusal:
        config(**named)
    assert "hunter2" not in str(refusal.value)


def test_credentials_in_the_address_are_refused_without_being_shown():
    with pytest.raises(SettingsError, match="no credentials") as refusal:
        client_config(Settings(kafka="ana:hunter2@broker:9092"), KafkaConsumer)
    assert "hunter2" not in str(refusal.value)


def test_namespaces_never_share_a_control_topic():
    names = [control_topic_name(Settings(namespace=name)) for name in ("a-b", "a:b", "a b")]
    assert names[0] == "streamrec.a-b.control"
    assert len(set(names)) == 3


def test_an_illegal_topic_name_is_refused():
    with pytest.raises(SettingsError, match="cannot name a topic"):
        event_topic_names(Settings(topic=["my events"]))
