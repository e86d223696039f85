import os

import pytest

from tests import support
from tests.kafka.broker import Broker, shared_broker

MARKERS_BY_FIXTURE = {"broker": "broker", "own_broker": "broker", "browser": "browser"}


@pytest.hookimpl(tryfirst=True)  # before `-m` chooses
def pytest_collection_modifyitems(items):
    for item in items:
        for fixture in MARKERS_BY_FIXTURE.keys() & getattr(item, "fixturenames", ()):
            item.add_marker(MARKERS_BY_FIXTURE[fixture])


@pytest.fixture(autouse=True, scope="session")
def _no_settings_from_the_shell():
    with pytest.MonkeyPatch.context() as patch:
        for variable in [name for name in os.environ if name.startswith("STREAM_GNM_")]:
            patch.delenv(variable)
        yield


@pytest.fixture(scope="session")
def need_program():
    return support.need_program


@pytest.fixture(scope="session")
def broker():
    return shared_broker()


@pytest.fixture(scope="session")
def own_broker():
    """Makes a broker with other settings, or one to kill: `with own_broker(settings) as broker`."""
    return Broker
