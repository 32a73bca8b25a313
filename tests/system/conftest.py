from tests.support.daemon_fixtures import client, flow, model  # noqa: F401
