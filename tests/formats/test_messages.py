import json
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from outlane.fields.source import Reason
from outlane_connectors.formats import messages
from outlane_connectors.formats.messages import Decoder
from outlane_connectors.formats.settings import FormatSettings
from tests.support.reading import TOPIC, decode, reader_of, rows_of, seeded

READER = reader_of("temp load.cpu hops?", "proto")
CLEAN = {"temp": 20.5, "load": {"cpu": 3}, "hops": 2, "proto": "tcp", "note": {"by": ["me"]}}
CLEAN_ROW = [20.5, 3, 2, "tcp"]


def warm(reader=READER, lessons=(CLEAN,)):
    decoder = Decoder(FormatSettings(), reader)
    decode(decoder, reader, lessons)
    return decoder


def nested(levels, opening=b'{"a":', closing=b"}"):
    """A clean message with this many levels in all."""
    inner = opening * (levels - 1) + b"1" + closing * (levels - 1)
    return b'{"temp":1,"load":{"cpu":2},"proto":"tcp","note":' + inner + b"}"


@pytest.mark.parametrize(
    ("message", "row"),
    [
        (CLEAN | {"temp": None}, [None, 3, 2, "tcp"]),
        (CLEAN | {"temp": "12.5"}, [12.5, 3, 2, "tcp"]),
        (CLEAN | {"temp": math.nan}, [None, 3, 2, "tcp"]),
        (CLEAN | {"temp": -math.inf}, [-math.inf, 3, 2, "tcp"]),
        (CLEAN | {"temp": 10**400}, [math.inf, 3, 2, "tcp"]),
        (CLEAN | {"hops": ["a", "b", "c"]}, [20.5, 3, 3, "tcp"]),
        (CLEAN | {"load": None}, [20.5, None, 2, "tcp"]),
        (CLEAN | {"proto": 2**64 + 1}, [20.5, 3, 2, "18446744073709551617"]),
        (CLEAN | {"proto": True, "new": 1}, [20.5, 3, 2, "true"]),
        ({"temp": None, "load": {"cpu": None}, "proto": None}, [None] * 4),
        ({"proto": "udp", "load.cpu": 7, "temp": 1}, [1, 7, None, "udp"]),
        (b'{"temp":1,"temp":2,"proto":"tcp"}', [2, None, None, "tcp"]),
        (b'{"temp":1e999,"proto":"tcp"}', [math.inf, None, None, "tcp"]),
        (b'{"temp":-' + b"9" * 5000 + b',"proto":"tcp"}', [-math.inf, None, None, "tcp"]),
        (b'\xef\xbb\xbf {"temp":1,"proto":"tcp"}\n', [1, None, None, "tcp"]),
        (b'\0\0\0\0\7{"temp":1,"proto":"tcp"}', [1, None, None, "tcp"]),
        (nested(64), [1, 2, None, "tcp"]),
        (nested(64, b"[", b"]"), [1, 2, None, "tcp"]),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_message_means_the_same_before_and_after_its_shape_is_learned(message, row):
    decoder = warm()
    for _ in range(2):
        batch = decode(decoder, READER, [CLEAN, message, CLEAN])
        assert rows_of(batch) == {0: CLEAN_ROW, 1: row, 2: CLEAN_ROW}


@pytest.mark.parametrize(
    ("message", "reason", "words"),
    [
        (b"", Reason.BROKEN, "empty"),
        (b'{"temp": 1', Reason.BROKEN, "not JSON"),
        (b'{"temp":1}{"temp":2}', Reason.BROKEN, "extra data"),
        (b'{"temp":1,"proto":"tcp","note":"\xe9"}', Reason.BROKEN, "not UTF-8"),
        (json.dumps(CLEAN).encode("utf-16"), Reason.BROKEN, "not UTF-8"),
        (b"\0\0\0\0\1\x02\x06tcp", Reason.BROKEN, "--registry"),
        (b"[1, 2]", Reason.NOT_AN_OBJECT, "[1, 2]"),
        (b"null", Reason.NOT_AN_OBJECT, "not an object"),
        ({"temp": 1}, Reason.LACKS_FIELDS, "'load.cpu', 'proto'"),
        (CLEAN | {"temp": "abc"}, Reason.NOT_A_NUMBER, "'temp' is 'abc'"),
        (CLEAN | {"temp": True}, Reason.NOT_A_NUMBER, "'temp'"),
        (nested(65), Reason.TOO_DEEP, "64 levels"),
        (nested(65, b"[", b"]"), Reason.TOO_DEEP, "64 levels"),
        (b"[" * 1_000_000, Reason.TOO_DEEP, "64 levels"),
        (CLEAN | {"note": "x" * 2**24}, Reason.TOO_LARGE, "16 MiB"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_bad_message_is_rejected_and_spares_its_neighbours(message, reason, words):
    decoder = warm()
    for _ in range(2):
        batch = decode(decoder, READER, [CLEAN, message, CLEAN])
        assert rows_of(batch) == {0: CLEAN_ROW, 2: CLEAN_ROW}
        (reject,) = batch.rejects
        assert reject[:2] == (1, reason)
        assert words in reject.detail


def test_an_empty_value_beside_a_double_one_does_not_shift_the_rows():
    double = json.dumps(CLEAN).encode() * 2
    batch = decode(warm(), READER, [b"", double, CLEAN])
    assert list(rows_of(batch)) == [2]


def test_tombstones_are_counted_and_keys_and_times_stay_with_their_rows():
    reader = reader_of("temp", key="@key")
    values = [None, b'{"temp":1}', b"?", b'{"temp":"2"}', None, b'{"temp":3}']
    keys, stamps = [b"a", b"b", b"c", b"d", b"e", None], [1, 2500, 3, -1, 5, 6000]
    table = warm(reader, [{"temp": 0}]).decode(TOPIC, [3, 5, 8, 9, 20, 21], values, keys, stamps)
    batch = reader.read(table)
    assert rows_of(batch) == {5: [1, "b", 2.5], 9: [2, "d", None], 21: [3, None, 6]}
    assert batch.skipped == {"tombstone": 2}


@pytest.mark.parametrize(
    ("key", "text"),
    [
        ("hôte-7".encode(), "hôte-7"),
        ((9).to_bytes(4), "0x00000009"),
        ((10).to_bytes(8), "0x000000000000000a"),
        (b"\xff\xfe", "0xfffe"),
        (b'{"id": 17}', "17"),
        (b'{"schema": {"type": "struct"}, "payload": {"id": 17}}', "17"),
        (b'{"site": "a", "id": 17}', '{"site":"a","id":17}'),
        (b"{not json", "{not json"),
    ],
)
def test_keys_are_readable_and_stay_distinct(key, text):
    reader = reader_of("temp", key="@key")
    batch = decode(Decoder(FormatSettings(), reader), reader, [{"temp": 1}], keys=[key])
    assert batch.keys.tolist() == [text]


def test_training_gets_every_field():
    table = Decoder(FormatSettings()).decode(TOPIC, [0], [json.dumps(CLEAN).encode()], [b"k"], [1])
    assert table.header == ["temp", "load.cpu", "hops", "proto", "note.by", "@key", "@timestamp"]


def test_ordinary_messages_need_no_general_path(monkeypatch):
    reader = reader_of("temp load.cpu hops?", "proto", key="host", time="at")
    full = CLEAN | {"host": "a", "at": "2026-01-01T00:00:00Z"}
    decoder = warm(reader, [full, b"\0\0\0\0\1" + json.dumps(full).encode()])
    monkeypatch.setattr(messages, "parse_json", None)
    sparse = {"temp": None, "load": {"cpu": 1}, "proto": "udp", "host": 7, "at": 1767225600}
    batch = decode(decoder, reader, [full, sparse, b"\0\0\0\0\1" + json.dumps(full).encode()])
    row = [*CLEAN_ROW, "a", 1767225600]
    assert rows_of(batch) == {0: row, 1: [None, 1, None, "udp", "7", 1767225600], 2: row}


def test_most_of_a_large_first_batch_needs_no_general_path():
    table = Decoder(FormatSettings(), READER).decode(
        TOPIC, range(500), [json.dumps(CLEAN).encode()] * 500
    )
    assert (table.names, table.matrix.shape) == (("temp", "load.cpu", "hops"), (500, 3))


def test_rows_keep_their_offsets_across_the_slices_of_a_large_batch():
    values = [b"?" if n % 7 == 0 else CLEAN | {"temp": n, "proto": n} for n in range(5000)]
    rows = rows_of(decode(warm(), READER, values))
    assert rows == {n: [n, 3, 2, str(n)] for n in range(5000) if n % 7}


def test_names_that_never_repeat_are_not_learned_for_ever():
    decoder = warm(lessons=[CLEAN | {f"id{n}": n} for n in range(2000)])
    assert rows_of(decode(decoder, READER, [CLEAN | {"id1999": 1}])) == {0: CLEAN_ROW}
    assert len(decoder._shapes[decoder._forms.json]._root.others) == 500


NAMES = st.sampled_from(["a", "b", "c", "a.b", "b.c", "k", "t", "old", "x", 'q"', "A", ""])
SCALARS = st.one_of(
    st.none(),
    st.floats(),
    st.integers(-3, 3),
    st.integers(),
    st.booleans(),
    st.sampled_from(["tcp", "1.5", "", "NA", "2026-01-01", "\ud800", 10**30, 2**53 + 1]),
)
VALUES = st.recursive(
    SCALARS, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(NAMES, inner), max_leaves=4
)
NUMBERS = st.floats(allow_nan=False, allow_infinity=False) | st.integers() | st.none()
USUAL = st.fixed_dictionaries(
    {},
    optional={"a": st.fixed_dictionaries({"b": NUMBERS}), "c": NUMBERS, "k": SCALARS, "x": NUMBERS},
)
READERS = [
    reader_of("c a.b x?", "k?"),
    reader_of("a? a.b? b.c?", "c?", key="k", time="t"),
    reader_of("c x", 'k q"?', rename={"old": "c"}, where={"b": ""}),
    reader_of("", "a.b k"),
]


@seeded(150)
@given(st.sampled_from(READERS), st.lists(USUAL | st.dictionaries(NAMES, VALUES), max_size=8))
def test_the_typed_path_gives_what_the_general_path_gives(reader, records):
    values = [json.dumps(record).encode() for record in records]
    general = decode(Decoder(FormatSettings(), reader), reader, values)
    typed = decode(warm(reader, values), reader, values)
    assert rows_of(typed) == rows_of(general)
    assert [r[:2] for r in typed.rejects] == [r[:2] for r in general.rejects]
    assert +typed.skipped == +general.skipped


PIECES = [
    *(bytes([byte]) for byte in b'{}[]":,\\\0\xff1-e. '),
    b'"temp":',
    b"NaN",
    b"null",
    b'"op"',
]


@seeded(200)
@given(st.lists(st.binary(max_size=12) | st.lists(st.sampled_from(PIECES)).map(b"".join)))
def test_any_bytes_give_a_row_or_a_reject(values):
    batch = decode(warm(), READER, values, keys=values)
    assert len(batch) + len(batch.rejects) == len(values)
    table = Decoder(FormatSettings()).decode(TOPIC, range(len(values)), values, values)
    assert len(table) + len(table.rejects) == len(values)
