import uuid

import pytest

from tests.kafka.rig import Rig
from tests.kafka.secured import secured


@pytest.fixture(scope="session")
def secure(own_broker, tmp_path_factory):
    with secured(own_broker, tmp_path_factory.mktemp("tls")) as broker:
        yield broker


@pytest.fixture
def name():
    """A prefix for one test's topics and groups."""
    return uuid.uuid4().hex[:8]


@pytest.fixture(params=["kafka-python", "confluent"])
def client(request):
    return request.param


@pytest.fixture
def rig():
    return Rig()
