from copy import deepcopy
from itertools import pairwise
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from outlane import Costs, Detector, InputError
from outlane.stream.job import Job
from outlane.stream.settings import StreamSettings
from outlane.stream.stream import Stream
from tests.support.hosts import batch_of, disturbed, keyed, plain, traffic

FIXTURE = Path(__file__).with_name("state-1.bin")


def eventful(seed):
    """Bursts, a shift, too many keys, and odd values, keys and times."""
    frame = traffic(8000, seed, hosts=24)
    frame = disturbed(disturbed(frame, 500, 900, host="h1"), 700, 1200, host="h2")
    frame = disturbed(frame, 3000, 8000, by=6)
    frame = disturbed(frame, 2000, 2100, by=1000, field="queue")
    rng = np.random.default_rng(seed)
    for field, odd in [("load", np.nan), ("queue", 1e308), ("ts", 0), ("ts", 4e9), ("host", None)]:
        frame = frame.with_columns(
            frame[field].clone().scatter(np.sort(rng.integers(8000, size=9)), odd)
        )
    return frame


@pytest.mark.parametrize("detector", [keyed, plain])
@pytest.mark.parametrize("seed", range(4))
def test_cuts_restarts_and_reloads_change_nothing(detector, seed):
    detector, rng = detector(), np.random.default_rng(seed)
    settings = {"adapt": seed % 2 == 1, "pace": 300, "max_keys": 22}
    batch = batch_of(detector, eventful(seed))
    undisturbed = detector.stream(**settings)
    whole = undisturbed.advance(batch)

    cuts = np.sort(np.r_[0, rng.integers(8000, size=80), 500:600, 3000:3050, 8000])
    stream, parts = detector.stream(**settings), []
    for start, end in pairwise(cuts):
        parts.append(stream.advance(batch.take(slice(start, end))))
        if rng.random() < 0.3:
            saved, stream = stream.snapshot(), detector.stream(**settings)
            stream.restore(saved)
        elif rng.random() < 0.2:
            stream.swap(detector.model, detector.policy)

    for name in ("score", "p_value", "action", "cluster", "margin"):
        found = np.concatenate([getattr(part, name) for part in parts])
        assert found.tobytes() == getattr(whole, name).tobytes()
    assert len(whole.incidents) >= 3
    assert [incident for part in parts for incident in part.incidents] == whole.incidents
    assert stream.snapshot() == undisturbed.snapshot()


@pytest.mark.parametrize("adapt", [False, True])
def test_a_look_without_learning_gives_the_next_score_and_changes_nothing(adapt):
    stream, batch = (
        keyed().stream(adapt=adapt, pace=300, max_keys=22),
        batch_of(keyed(), eventful(0)),
    )
    stream.advance(batch.take(slice(7800)))
    for row in range(7800, 8000):
        record, before = batch.take(slice(row, row + 1)), stream.snapshot()
        peeked = stream.pipeline.run(record, learn=False).evidence.score
        assert stream.snapshot() == before
        assert stream.scores(record).score == peeked


def test_a_copy_goes_on_as_the_original_does():
    stream, batch = keyed().stream(), batch_of(keyed(), eventful(0))
    stream.advance(batch.take(slice(600)))
    rest = batch.take(slice(600, None))
    assert deepcopy(stream).advance(rest).incidents == stream.advance(rest).incidents != []


def test_steps_carry_the_context_that_training_and_the_detector_use():
    frame, stream = traffic(1000, 1), keyed().stream()
    scores = pl.concat(map(stream.step, frame.iter_slices(300)))["score"]
    np.testing.assert_array_equal(scores, keyed().anomaly_score(frame))


def test_the_timestamps_of_messages_change_no_score():
    detector = Detector(key="host", ignore=["ts"]).fit(traffic(1000, 0))
    frame = traffic(1000, 1).reverse()
    scores = detector.stream().scores(batch_of(detector, frame)).score
    np.testing.assert_array_equal(scores, detector.anomaly_score(frame))


def test_context_and_incidents_outlive_a_model_with_other_fields_and_actions():
    training = traffic(3000, 5).select("host", "ts", extra="queue", latency="latency", load="load")
    table = {"ignore": {"normal": 0, "unknown": 100}, "page": {"normal": 1, "unknown": 1}}
    costs = Costs.from_tables({"priors": {"unknown": 0.0001}, "costs": table})
    other = Detector(key="host", time="ts", log=["load"], costs=costs).fit(training)
    frame = disturbed(traffic(2400, 1), 1500, 2400, host="h7").with_columns(extra="queue")

    stream = keyed().stream()
    (opened,) = stream.advance(batch_of(keyed(), frame[:2000])).incidents
    stream.swap(other.model, other.policy)
    verdicts = stream.advance(batch_of(other, frame[2000:]))

    extra, _, load = verdicts.rows.values[:10, :3].T
    assert (np.abs([extra, load]) < 4).all()  # near the host's own level, in the new model's units
    (incident,) = stream.open_incidents
    assert (incident.id, incident.action, incident.model) == (opened.id, "page", other.model.id)


def test_a_model_with_another_key_drops_the_keys_and_lets_their_incidents_go_stale():
    stream = keyed().stream()
    stream.advance(batch_of(keyed(), disturbed(traffic(1400, 1), 1000, 1400, host="h7")))
    stream.swap(plain().model, plain().policy)
    (message,) = stream.advance(batch_of(plain(), traffic(3000, 2)[1400:])).incidents
    assert (stream.keys_held, message.status, message.key) == (0, "stale", "h7")


def test_a_snapshot_of_the_first_format_still_loads():
    stream = keyed().stream(adapt=True)
    stream.restore(FIXTURE.read_bytes())
    (incident,) = stream.open_incidents
    assert (stream.keys_held, incident.key, incident.status) == (20, "h7", "opened")
    verdicts = stream.advance(batch_of(keyed(), traffic(1500, 1)[1400:]))
    assert not np.isnan(verdicts.rows.values).any()


def test_a_damaged_or_newer_snapshot_is_refused_and_changes_nothing():
    stream = keyed().stream()
    stream.step(traffic(100, 1))
    sound = stream.snapshot()
    flipped = [sound[:at] + bytes([sound[at] ^ 2]) + sound[at + 1 :] for at in (0, 8, 13, 99, -2)]
    for data in (b"", sound[:10], sound[:-1], *flipped):
        with pytest.raises(InputError, match="damaged"):
            stream.restore(data)
    with pytest.raises(InputError, match=r"format 3.*upgrade"):
        stream.restore(sound[:8] + b"\3" + sound[9:])
    assert stream.snapshot() == sound


def test_the_snapshot_stops_growing_at_the_limit_on_keys():
    stream, sizes = keyed().stream(max_keys=500), []
    for seed in range(4):
        stream.advance(batch_of(keyed(), traffic(5000, seed, hosts=10**9)))
        sizes.append(len(stream.snapshot()))
    assert (stream.keys_held, stream.evictions) == (500, 19_500)
    assert max(sizes) < 1.1 * sizes[0]


def test_only_a_stream_with_something_to_keep_is_stateful():
    def stateful(detector, **settings):
        return Job(detector.model, detector.policy, StreamSettings(**settings)).stateful

    assert not stateful(plain(), incidents=False)
    assert stateful(plain())
    assert stateful(plain(), incidents=False, adapt=True)
    assert stateful(keyed(), incidents=False)


def test_a_share_of_the_budget_is_a_smaller_budget():
    batch = batch_of(plain(), disturbed(traffic(3000, 1), 2000, 3000, by=3))

    def first(budget, share):
        settings = StreamSettings(false_incidents_per_day=budget)
        return Stream(plain().model, plain().policy, settings, share).advance(batch).incidents[0]

    assert first(1, 1e-30) == first(1e-30, 1) != first(1, 1)


@pytest.mark.parametrize(
    "setting",
    [{"pace": 0}, {"max_keys": 0}, *({"false_incidents_per_day": n} for n in (0, np.nan))],
)
def test_bad_settings_are_refused(setting):
    with pytest.raises(InputError, match="give"):
        StreamSettings(**setting)
