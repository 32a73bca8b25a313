import hashlib
import json
import os
import struct
from contextlib import suppress
from pathlib import Path

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from outlane import Detector, InputError, model_file
from outlane.oneclass.paper.sampler import Sampler
from tests.support.servers import SLOW, USUAL, servers

HEADER = 44


@pytest.fixture(scope="module")
def detector():
    return Detector(false_alarm_rate=0.02).fit(servers())


@pytest.fixture
def path(detector, tmp_path):
    detector.save(tmp_path / "model.outlane")
    return tmp_path / "model.outlane"


def sealed(body):
    return b"OUTLANE\0" + struct.pack("<I", 2) + hashlib.sha256(body).digest() + body


def test_a_loaded_model_equals_the_saved_one(detector, path):
    fresh = servers(seed=1)
    assert Detector.load(path).decide(fresh).equals(detector.decide(fresh))


def test_the_file_is_checksummed_plain_data(detector, path):
    data = path.read_bytes()
    assert data == sealed(data[HEADER:])
    assert msgspec.msgpack.decode(data[HEADER:])["rows"] == 600
    assert hashlib.sha256(data[HEADER:]).hexdigest().startswith(Detector.load(path).model.id)


def test_the_stored_rate_can_be_replaced(path):
    assert Detector.load(path).false_alarm_rate == 0.02
    assert Detector.load(path, false_alarm_rate=0.1).false_alarm_rate == 0.1


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda data: data[:-1], "damaged"),
        (lambda data: data[:20], "damaged"),
        (lambda data: data[:500] + bytes([data[500] ^ 1]) + data[501:], "damaged"),
        (lambda data: data[:8] + struct.pack("<I", 99) + data[12:], "format 99.*upgrade"),
        (lambda data: b"a,b\n1,2\n", "not an Outlane model"),
        (lambda data: b"", "not an Outlane model"),
    ],
)
def test_a_bad_file_is_refused_with_a_sentence(path, spoil, words):
    path.write_bytes(spoil(path.read_bytes()))
    with pytest.raises(InputError, match=words):
        Detector.load(path)


def test_a_file_past_the_limit_is_refused_unread(path):
    os.truncate(path, 2**40)
    with pytest.raises(InputError, match="512 MiB"):
        Detector.load(path)


def test_a_failed_save_leaves_the_old_model_whole(detector, path, monkeypatch):
    def full_disk(_):
        raise OSError(28, "No space left on device")

    before = path.read_bytes()
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(InputError, match="No space left"):
        detector.save(path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


@pytest.fixture(scope="module", params=["default", "paper"])
def full_model(request):
    """A model with every part: context, categories and labelled faults."""
    frame = servers(200).assign(fault=[None] * 190 + ["slow"] * 10)
    frame.loc[190:, "latency_ms"] += 200
    preset = Sampler(sweeps=20) if request.param == "paper" else None
    return model_file.encode(Detector(ordered=True, preset=preset).fit(frame, "fault").model)


def places(node):
    """Every (container, key) of a decoded file. An array counts as one value."""
    for key, value in node.items() if isinstance(node, dict) else enumerate(node):
        yield node, key
        if isinstance(value, dict | list) and not is_array(value):
            yield from places(value)


def is_array(value):
    return isinstance(value, list) and len(value) == 3 and isinstance(value[2], bytes)


def spoiled(value):
    """Other values that a faulty writer might have stored in this place."""
    others = [None, 0, -1, 2**40, float("nan"), "", [], {}]
    if is_array(value):
        columns = isinstance(value[0], list) and [(*each[:2], tuple(each[2])) for each in value[0]]
        array = np.frombuffer(value[2], columns or value[0]).reshape(value[1])
        extreme = np.nan if array.dtype.kind == "f" else 10**6
        arrays = [array[:-1], array[..., :-1], array[:0], array[None]]
        arrays += (
            [np.zeros_like(array), np.full(array.shape, -7).astype(array.dtype)]
            if columns
            else [array * 0, array * 0 - 7]
        )
        arrays.append(np.full(array.shape, extreme).astype(array.dtype))
        others = [[value[0] if columns else a.dtype.str, a.shape, a.tobytes()] for a in arrays]
    elif isinstance(value, list):
        others += [value[:-1], value * 2]
    return others


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.data())
def test_a_resealed_file_with_a_wrong_part_is_refused_or_serves(full_model, data):
    document = msgspec.msgpack.decode(full_model[HEADER:])
    node, key = data.draw(st.sampled_from(list(places(document))))
    node[key] = data.draw(st.sampled_from(spoiled(node[key])))
    with suppress(InputError):
        model = model_file.decode(sealed(msgspec.msgpack.encode(document)), "model")
        verdicts = Detector()._serve(model).decide([USUAL, SLOW, USUAL | {"method": "HEAD"}])
        assert len(verdicts) == 3


@settings(derandomize=True, deadline=None)
@given(st.binary())
def test_any_bytes_are_refused(body):
    with pytest.raises(InputError):
        model_file.decode(sealed(body), "model")


@pytest.mark.parametrize("name", ["default-1", "paper-1"])
def test_files_of_every_released_format_open_whole(name):
    """The files hold every part of a model. They are never made again."""
    folder = Path(__file__).with_name("models")
    detector = Detector.load(folder / f"{name}.outlane")
    recorded = json.loads((folder / f"{name}.json").read_text())
    verdicts = detector.decide(recorded["records"], adapt=False)
    assert [verdict["action"] for verdict in verdicts] == recorded["actions"]
    assert [verdict["class"] for verdict in verdicts] == recorded["classes"]
    assert [verdict["p_value"] for verdict in verdicts] == pytest.approx(recorded["p_values"], 1e-3)
