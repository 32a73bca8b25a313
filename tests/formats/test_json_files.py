import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from outlane.errors import InputError
from tests.support.reading import read_file, reader_of, seeded

pytestmark = pytest.mark.usefixtures("_any_block_size")

READER = reader_of("temp load.cpu", "proto")
RECORDS = [
    {"temp": 1.5, "load": {"cpu": 2}, "proto": "tcp"},
    {"temp": None, "load": {"cpu": 3}, "proto": 'é"}]\u2028'},
    {"temp": 4, "load": {"cpu": 5}, "proto": "udp"},
]
ROWS = {0: [1.5, 2, "tcp"], 1: [None, 3, 'é"}]'], 2: [4, 5, "udp"]}
LINES = "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in RECORDS)
SAME = {
    "lines": LINES,
    "windows": "\ufeff" + LINES.replace("\n", "\r\n"),
    "blank lines": "\n" + LINES.replace("\n", "\n  \n\n"),
    "no last line end": LINES.rstrip(),
    "array": json.dumps(RECORDS, ensure_ascii=False),
    "indented array": json.dumps(RECORDS, indent=2),
    "indented records": "\n".join(json.dumps(record, indent=2) for record in RECORDS),
    "array with a comma after the last": "[\n" + LINES.replace("\n", ",\n") + "]\n",
}


@pytest.mark.parametrize("name", ["readings.JSONL", "readings"])
@pytest.mark.parametrize("variant", SAME)
def test_the_same_rows(tmp_path, variant, name):
    (tmp_path / name).write_bytes(SAME[variant].encode())
    assert read_file(tmp_path / name, READER) == (ROWS, [])


def test_a_bad_line_is_named_and_the_others_are_read(tmp_path):
    path = tmp_path / "readings.jsonl"
    path.write_bytes(b'// note\n\n{"proto": "\xe9"}\n' + LINES.encode() + b'{"temp": 1')
    rows, rejects = read_file(path, READER)
    assert rows == {row + 2: values for row, values in ROWS.items()}
    assert [(reject.position, reject.detail.partition(": ")[0]) for reject in rejects] == [
        (0, "on line 1, it is not JSON"),
        (1, "on line 3, it is not UTF-8; give the file's --encoding"),
        (5, "on line 7, it is not JSON"),
    ]


def test_a_broken_array_names_the_line_where_reading_stops(tmp_path):
    path = tmp_path / "readings.json"
    path.write_text(json.dumps(RECORDS, indent=1).replace("null", "nil"))
    with pytest.raises(InputError, match=r"past the record on line 9 \(it is not JSON"):
        read_file(path, READER)


def test_a_field_that_no_record_has_is_an_error_but_nulls_are_not(tmp_path):
    path = tmp_path / "readings.jsonl"
    path.write_text('{"temp": 1, "proto": "tcp"}\n' * 3)
    with pytest.raises(InputError, match=r"needs 'load\.cpu'.* --rename"):
        read_file(path, READER)
    path.write_text(path.read_text() + '{"temp": 1, "load": {"cpu": null}}\n')
    assert len(read_file(path, READER)[0]) == 4


def test_a_long_file_has_its_fields(tmp_path):
    (tmp_path / "readings.jsonl").write_bytes(LINES.encode() * 110)
    assert len(read_file(tmp_path / "readings.jsonl", READER)[0]) == 330


def test_no_file_crashes(tmp_path):
    path = tmp_path / "readings.json"

    @seeded(100)
    @given(st.lists(st.sampled_from([*'[]{},"\n 1', "{}", LINES])))
    def check(pieces):
        path.write_bytes("".join(pieces).encode())
        try:
            rows, rejects = read_file(path, READER)
        except InputError:
            return
        positions = sorted([*rows, *(reject.position for reject in rejects)])
        assert positions == list(range(len(positions)))

    check()
