import os

import pytest

from tests.support.broker import Broker
from tests.support.cluster import Cluster
from tests.support.secured import SecuredBroker


@pytest.fixture(scope="session")
def broker(tmp_path_factory):
    """A real Kafka that all tests share: TEST_BROKER=HOST:PORT, or else a new one.

    A test that stops the broker starts its own, `with Broker(tmp_path)`.
    """
    if address := os.environ.get("TEST_BROKER"):
        yield Cluster(address)
    else:
        with Broker(tmp_path_factory.mktemp("broker")) as started:
            yield started


@pytest.fixture(scope="session")
def secured_broker(tmp_path_factory):
    with SecuredBroker(tmp_path_factory.mktemp("secured")) as started:
        yield started
