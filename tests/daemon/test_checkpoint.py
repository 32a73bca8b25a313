import itertools

import pytest

from outlane_connectors.daemon import state
from outlane_connectors.daemon.outbox import Outbox, TransactionalOutbox
from tests.support.daemons import run_to_end


class CrashError(Exception):
    pass


def crashing(commit, calls):
    """A commit that fails before or after its work, once so many of those moments have passed."""
    moments = itertools.count()

    def wrapped(*arguments):
        if next(moments) == calls:
            raise CrashError
        commit(*arguments)
        if next(moments) == calls:
            raise CrashError

    return wrapped


@pytest.mark.parametrize("outbox", [Outbox, TransactionalOutbox])
def test_a_crash_at_each_step_of_a_checkpoint_changes_no_verdict(flow, model, outbox, monkeypatch):
    monkeypatch.setattr(state, "CHUNK_BYTES", 500)
    exactly_once, replayed = outbox is TransactionalOutbox, 0
    for moment in itertools.count():
        flow.send(330)
        with monkeypatch.context() as patch:
            patch.setattr(outbox, "commit", crashing(outbox.commit, moment))
            try:
                daemon = run_to_end(flow, model, exactly_once=exactly_once)
            except CrashError:
                continue
        replayed = daemon.metrics.total("replayed_records_total")
        break
    assert moment > 6
    assert flow.committed() == flow.sent > replayed
    flow.check(model, repeats=not exactly_once)
