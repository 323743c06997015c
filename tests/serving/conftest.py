import uuid

import pytest

from streamrec.models.registry import MODELS
from tests.serving.shop import Shop, camping, sparse_events


@pytest.fixture(params=MODELS)
def model(request):
    return request.param


@pytest.fixture
def empty_shop(redis_url, namespace):
    shop = Shop(redis_url, namespace)
    with shop.client:
        yield shop


@pytest.fixture
def shop(empty_shop):
    return empty_shop.ingest(camping())


@pytest.fixture(scope="module")
def market(redis_url):
    """Shared by a module's tests, which must not change it."""
    market = Shop(redis_url, f"test-{uuid.uuid4().hex[:12]}").ingest(sparse_events())
    yield market
    with market.client as client:
        client.unlink(*client.scan_iter(f"{market.namespace}:*", count=1000))
