import pytest

from outlane_connectors.daemon import health as module
from outlane_connectors.daemon.health import Health, StoppedError
from outlane_connectors.kafka.errors import AbortedError, PassingError


@pytest.fixture
def clock(monkeypatch):
    monkeypatch.setattr(module, "RETRY_SECONDS", 0)
    return [0.0]


@pytest.fixture
def health(clock):
    health = Health(60, lambda: clock[0])
    health.progress()
    return health


def away():
    raise PassingError("Away.")


def test_a_daemon_that_is_starting_is_alive_but_not_healthy():
    health = Health(60)
    assert health.liveness() == []
    assert health.health() == health.readiness() != []


def test_a_loop_that_turns_without_progress_is_alive_but_not_healthy(health, clock):
    clock[0] = 61
    with health.attempt("polling"):
        pass
    assert health.liveness() == []
    assert health.health() == ["The daemon has made no progress for 61 s."]


def test_a_loop_that_stops_turning_is_not_alive(health, clock):
    clock[0] = 60
    assert health.readiness() == []
    clock[0] = 61
    assert health.liveness() == ["The loop has been stuck for 61 s."]


def test_a_fault_lasts_until_the_same_task_succeeds(health):
    with health.attempt("publishing"):
        away()
    health.persist("polling", list)
    assert health.health() == ["Away."]
    health.persist("publishing", list)
    assert health.health() == []


def test_a_call_is_repeated_until_it_succeeds_and_logged_once(health, caplog):
    calls = iter([away, away, lambda: 7])
    assert health.persist("publishing", lambda: next(calls)()) == 7
    assert caplog.text.count("Away.") == 1


def test_a_call_that_is_given_up_leaves_no_fault(health):
    errors = iter([PassingError("No answer."), AbortedError("Evicted.")])

    def commit():
        raise next(errors)

    health.progress()
    with pytest.raises(AbortedError):
        health.persist("publishing", commit)
    assert health.health() == []


def test_a_stop_ends_the_waiting_but_not_the_work(health):
    health.stopping = True
    assert health.persist("publishing", lambda: 7) == 7
    with pytest.raises(StoppedError, match="Away"):
        health.persist("publishing", away)
