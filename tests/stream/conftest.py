import logging

import pytest
from kafka import KafkaAdminClient

from streamrec.settings import Settings, override


@pytest.fixture
def settings(kafka, topic):
    return override(Settings(), {"kafka": kafka, "topic": topic})


@pytest.fixture
def job(settings, redis_url, namespace, caplog):
    """Settings for a consumer of a fresh topic into a fresh namespace."""
    caplog.set_level(logging.INFO, "streamrec")
    return override(settings, {"redis": redis_url, "namespace": namespace})


@pytest.fixture(scope="session")
def admin(kafka):
    with KafkaAdminClient(bootstrap_servers=kafka) as client:
        yield client
