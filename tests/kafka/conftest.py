import uuid

import pytest

from tests.kafka.rig import Rig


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
