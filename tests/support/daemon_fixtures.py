"""Fixtures that tests/daemon and tests/system share."""

import pytest

from tests.support import hosts
from tests.support.daemons import CLIENTS, DELIVERIES
from tests.support.flows import Flow


@pytest.fixture(params=CLIENTS)
def client(request):
    return request.param


@pytest.fixture(params=DELIVERIES)
def delivery(request):
    """Keywords for a daemon: at least once with each client, and exactly once."""
    return DELIVERIES[request.param]


@pytest.fixture
def model(tmp_path):
    """Keyed, so that a record which is lost or read twice changes the scores after it."""
    hosts.keyed().save(tmp_path / "hosts.model")
    return tmp_path / "hosts.model"


@pytest.fixture
def flow(broker):
    return Flow(broker)
