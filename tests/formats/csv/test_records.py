"""A bad row is rejected alone, and where the blocks are cut changes nothing."""

import csv
import io
import math
from unittest.mock import patch

import pytest
from hypothesis import given
from hypothesis import strategies as st

from outlane.errors import InputError
from outlane.fields.columns import as_texts
from outlane.fields.values import to_number, to_text
from outlane_connectors.formats import text
from outlane_connectors.formats.csv import layout, records
from outlane_connectors.formats.files import read_tables
from outlane_connectors.formats.settings import FormatSettings
from tests.support.reading import read_file, reader_of, seeded

READER = reader_of("temp", "proto")
START = b"proto,temp,note\ntcp,1,a\n\ntcp,2,b\n"


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("records") / "readings.csv"


@pytest.mark.usefixtures("_any_block_size")
@pytest.mark.parametrize(
    ("line", "words"),
    [
        (b"tcp,3", "on line 5, the table has 3 cells a row, but this has 2"),
        (b"tcp,3,000,c", "but this has 4"),
        (b"tcp,3,000,", "but this has 4"),
        (b'tcp,3,"c', "on line 5, a quote is left open"),
        (b'"tcp,3,c', "on line 5, a quote is left open"),
        (b"tcp,3,caf\xe9", "on line 5, it is not UTF-8; give the file's --encoding"),
        (b"tcp,#DIV/0!,c", "'temp' is '#DIV/0!'"),
    ],
)
def test_a_bad_row_is_rejected_alone(path, line, words):
    path.write_bytes(START + line + b'\nudp,4,d\nudp,5,"e"\n')
    rows, (reject,) = read_file(path, READER)
    assert rows == {0: [1, "tcp"], 1: [2, "tcp"], 3: [4, "udp"], 4: [5, "udp"]}
    assert reject.position == 2
    assert words in reject.detail


@pytest.mark.usefixtures("_any_block_size")
@pytest.mark.parametrize(
    ("end", "words"),
    [(b"tcp,3", "this has 2"), (b'tcp,3,"c', "left open"), (b"Total,3,\n\n,,\n", "totals")],
)
def test_a_last_row_that_is_cut_off_or_a_total(path, end, words):
    path.write_bytes(START + end)
    rows, (reject,) = read_file(path, READER)
    assert (list(rows), reject.position) == ([0, 1], 2)
    assert words in reject.detail


@pytest.mark.usefixtures("_any_block_size")
@pytest.mark.parametrize(
    ("cell", "value"), [("1.234", 1234), ("1.234,5", 1234.5), ("1.5", 1.5), ("NA", None)]
)
def test_a_rare_spelling_among_decimal_commas(path, cell, value):
    path.write_text(f"temp;proto\n1,5;tcp\n2,5;NA\n{cell};tcp\n")
    assert read_file(path, READER) == ({0: [1.5, "tcp"], 1: [2.5, None], 2: [value, "tcp"]}, [])


def test_a_decimal_comma_needs_its_decimals(path):
    path.write_text("temp;proto\n1,5;tcp\n2,;tcp\n")
    rows, (reject,) = read_file(path, READER)
    assert (rows, reject.detail) == ({0: [1.5, "tcp"]}, "'temp' is '2,', not a number")


def test_total_may_be_a_value(path):
    path.write_bytes(START + b"total,3,\ntcp,4,\ntotal,5,\n")
    rows, rejects = read_file(path, READER)
    assert (len(rows), rejects) == (5, [])


def test_an_odd_cell_deep_in_a_column_is_left_for_training_to_report(path):
    path.write_text("temp,load\n" + "1.5,2\n" * 5000 + "warm,NA\n")
    (table,) = read_tables(str(path), FormatSettings())
    assert table.column("temp").tolist()[-2:] == ["1.5", "warm"]
    assert math.isnan(table.column("load")[-1])


def test_codes_and_long_ids_keep_their_digits_in_training(path):
    path.write_text("zip,id,temp\n01234,9007199254740993,0.1234567890123456789\n1234,1,0\n")
    (table,) = read_tables(str(path), FormatSettings())
    assert as_texts(table.column("zip")).tolist() == ["01234", "1234"]
    assert as_texts(table.column("id")).tolist() == ["9007199254740993", "1"]
    assert table.column("temp").dtype == float


NUMERALS = st.one_of(
    st.floats().map(repr),
    st.text("0123456789.+-eE_ ", max_size=5).filter(lambda cell: " " not in cell.strip()),
    st.sampled_from(["NA", "n/A", "Infinity", "0x1f", "1f", "None", "٣", "true"]),
)
WORDS = st.text('ab ,;"\né', max_size=5)


@seeded(100)
@given(st.lists(st.tuples(WORDS, NUMERALS), max_size=8), st.sampled_from([0, csv.QUOTE_ALL]))
def test_what_the_csv_module_writes_is_read_as_the_rules_read_it(path, table, quoting):
    file = io.StringIO()
    body = [("tcp", "0.5"), *table]
    csv.writer(file, quoting=quoting).writerows([("n", "proto", "temp"), *((1, *r) for r in body)])
    path.write_text(file.getvalue(), newline="", encoding="utf-8")
    expected, refused = {}, []
    for row, (word, numeral) in enumerate(body):
        try:
            number = to_number(numeral)
            expected[row] = [None if math.isnan(number) else number, to_text(word)]
        except ValueError:
            refused.append(row)
    rows, rejects = read_file(path, READER)
    assert (rows, [reject.position for reject in rejects]) == (expected, refused)


PIECES = [b",", b",", b";", b'"', b"\n", b"\n", b"\r", b" ", b"1", b".", b"234", b"\xe9", b"\0"]
SCRAPS = st.lists(st.sampled_from([*PIECES, b"tcp,1,a\n", b"Total", START]), max_size=25)


def outcome(path, block, rows):
    with (
        patch.object(text, "BLOCK", block),
        patch.object(records, "SLICE_CELLS", 16 * rows),
        patch.object(layout, "HEAD_LINES", 5),
    ):
        try:
            rows, rejects = read_file(path, READER)
        except InputError as error:
            return str(error)
    return rows, sorted(rejects)


@seeded(150)
@given(SCRAPS, st.integers(1, 20))
def test_no_file_crashes_or_depends_on_its_cuts(path, scraps, block):
    path.write_bytes(START + b"".join(scraps))
    assert outcome(path, block, 2) == outcome(path, 1000, 1000)


@seeded(200)
@given(SCRAPS, st.sampled_from([None, 0, 2]))
def test_no_head_crashes_training(path, scraps, header_line):
    path.write_bytes(b"".join(scraps))
    try:
        tables = list(read_tables(str(path), FormatSettings(header_line=header_line)))
    except InputError:
        return
    rows = [row for t in tables for row in (*t.positions, *(r.position for r in t.rejects))]
    assert sorted(rows) == list(range(len(rows)))
