from hypothesis import given
from hypothesis import strategies as st

from outlane_connectors.daemon.messages import cut_letter, size
from outlane_connectors.kafka.client import Outgoing
from tests.support.reading import seeded

HEADERS = [("source", b"t:0:1"), ("reason", b"broken")]


@seeded(100)
@given(st.integers(0, 3000), st.integers(0, 3000), st.integers(200, 2000))
def test_a_letter_cut_twice_fits_and_remembers_its_first_size(key, value, room):
    letter = Outgoing("t", b"v" * value, b"k" * key, HEADERS)
    cut = cut_letter(cut_letter(letter, 2 * room), room)
    assert size(cut) <= room
    assert dict(cut.headers) == {"cut": b"%d" % value, **dict(HEADERS)}
    assert letter.value.startswith(cut.value)
    assert letter.key.startswith(cut.key)
