import pytest

from outlane.errors import InputError
from outlane_connectors.daemon.settings import DaemonSettings


def test_default_names():
    settings = DaemonSettings(topic="flows")
    assert settings.group_name == "outlane.flows"
    assert settings.topics[1:] == (
        "flows.alerts",
        "flows.dead-letters",
        "flows.incidents",
        "outlane.flows.state",
    )
    assert settings.metrics_host == "127.0.0.1"


@pytest.mark.parametrize("text", ["1970-01-02", "1970-01-02T00:00Z", "1970-01-02 01:00+01:00"])
def test_a_time_is_utc_unless_it_has_a_zone(text):
    assert DaemonSettings(topic="t", from_=text).start_time() == 86_400_000


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ({"from_": "yesterday"}, "--from takes"),
        ({"dead_letters_topic": "t"}, "two purposes"),
        ({"snapshot_seconds": float("nan")}, "above 0"),
        ({"metrics_port": 65536}, "--metrics-port"),
        ({"topic": ""}, "--topic"),
    ],
)
def test_mistakes(setting, words):
    with pytest.raises(InputError, match=words):
        DaemonSettings(**{"topic": "t"} | setting)
