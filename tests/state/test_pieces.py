import msgspec
import pytest

from outlane import InputError
from outlane.state import state
from outlane.state.snapshot import assemble
from outlane.storage.envelope import STATE
from tests.support.hosts import batch_of, keyed, traffic


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    monkeypatch.setattr(state, "_PIECE_BYTES", 100_000)


def restored(pieces, **settings):
    stream = keyed().stream(**settings)
    stream.restore(iter(pieces))
    return stream


def test_changes_on_top_of_earlier_pieces_give_the_whole_state():
    settings = {"max_keys": 900, "adapt": True}
    stream, pieces = keyed().stream(**settings), []
    for seed, count in enumerate([500, 0, 3, 2000, 40]):  # The table grows, and then evicts.
        stream.advance(batch_of(keyed(), traffic(count or 1, seed, hosts=3000)[:count]))
        pieces += stream.changes()
        assert restored(pieces, **settings).snapshot() == stream.snapshot()
    assert stream.evictions


def test_changes_hold_only_the_keys_that_came():
    stream = keyed().stream()
    stream.step(traffic(20_000, 0, hosts=10_000))
    whole = sum(map(len, stream.changes()))
    stream.step(traffic(10, 1, hosts=10_000))
    assert sum(map(len, stream.changes())) < whole / 100


def test_after_a_reload_or_an_unfinished_save_the_changes_are_everything():
    stream = keyed().stream()
    stream.step(traffic(2000, 0, hosts=500))
    for interrupt in (
        lambda: stream.swap(stream.model, stream.policy),
        lambda: next(stream.changes(True)),
    ):
        list(stream.changes())
        interrupt()
        assert restored(stream.changes()).snapshot() == stream.snapshot()


def test_a_missing_piece_is_damage(monkeypatch):
    monkeypatch.setattr(state, "_PIECE_BYTES", 2_000_000)  # A key with rhythms takes 18 KB.
    stream = keyed().stream()
    stream.step(traffic(2000, 0, hosts=500))
    pieces = list(stream.changes())
    stream.step(traffic(2000, 1, hosts=500))
    pieces += stream.changes()
    assert len(pieces) > 6
    for lost in range(len(pieces)):
        with pytest.raises(InputError, match="damaged"):
            restored(pieces[:lost] + pieces[lost + 1 :])


def test_sections_and_columns_go_by_name():
    stream = keyed().stream()
    stream.step(traffic(500, 0))
    snapshot = assemble([stream.snapshot()])
    assert list(snapshot.sections["order"].keyed) == ["last", "before", "checksum", "late"]
    assert set(snapshot.sections["keys"].keyed["text"]) == {"", *(f"h{k}" for k in range(20))}

    snapshot.sections["unknown"] = snapshot.sections["Means"]
    assert restored([STATE.seal(snapshot)]).snapshot() == stream.snapshot()
    snapshot.sections["Means"] = msgspec.structs.replace(snapshot.sections["Means"], version=2)
    with pytest.raises(InputError, match=r"version 2 of 'Means'.*upgrade"):
        restored([STATE.seal(snapshot)])
