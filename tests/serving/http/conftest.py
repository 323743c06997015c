from contextlib import ExitStack

import pytest
from starlette.testclient import TestClient

from streamrec.serving.http.app import create_app
from streamrec.serving.http.service import Service
from streamrec.settings import Settings, override
from tests.serving.http.support import WRITE_KEY, bearer


@pytest.fixture
def app(redis_url, namespace):
    """Makes a client of a server in this process, given its settings."""
    with ExitStack() as stack:

        def make(settings={}, key=None):  # noqa: B006
            chosen = override(Settings(redis=redis_url, namespace=namespace), settings)
            application, headers = create_app(Service(chosen)), bearer(key) if key else {}
            return stack.enter_context(
                TestClient(application, "http://localhost:8000", headers=headers)
            )

        yield make


@pytest.fixture
def http(app, shop):
    """Of the camping shop, and allowed to change it."""
    return app({"http.write_key": WRITE_KEY}, key=WRITE_KEY)
