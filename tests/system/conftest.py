from tests.support.daemon_fixtures import client, delivery, flow, model  # noqa: F401
