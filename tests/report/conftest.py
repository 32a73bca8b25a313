import numpy as np
import polars as pl
import pytest

from outlane.fields.columns import Cells
from outlane_connectors.report.evaluation import Evaluation
from tests.support.hosts import batch_of, disturbed, traffic


@pytest.fixture(scope="session")
def week():
    """A record a minute. Latency is far off for 120 of them, and the queue a little for 400."""
    frame = disturbed(traffic(7 * 1440, seed=1, seconds_apart=60), 3000, 3120)
    state = np.full(len(frame), "normal", object)
    state[3000:3120], state[7000:7400] = "slow", "busy"
    return disturbed(frame, 7000, 7400, by=2, field="queue").with_columns(
        pl.Series("state", state.tolist())
    )


@pytest.fixture(scope="session")
def evaluated():
    def evaluate(detector, frame, labels=None, normal=None, rows_a_batch=2500):
        stream, batch = detector.stream(), batch_of(detector, frame)
        column = None
        if labels is not None:
            column, batch.included["state"] = "state", Cells.of(list(labels))
        run = Evaluation(detector.model, detector.policy, True, column, normal)
        for start in range(0, len(frame), rows_a_batch):
            run.add(stream.advance(batch.take(slice(start, start + rows_a_batch))))
        run.finish([stream])
        return run

    return evaluate
