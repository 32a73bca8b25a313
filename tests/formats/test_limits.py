"""Input past a limit is refused, in a process whose memory is capped far below that input."""

import gzip
import json
import subprocess
import sys

import pytest

MIB = 1 << 20
# Each file is read as scoring and as training would, and may add this much to the heap.
SCRIPT = """
import json, resource, sys
from outlane.errors import InputError
from outlane_connectors.formats.files import read_tables
from outlane_connectors.formats.settings import FormatSettings
from tests.support.reading import reader_of

def outcome(path, reader):
    rows, details = 0, []
    try:
        for table in read_tables(path, FormatSettings(), reader):
            rows += len(table)
            details += [reject.detail for reject in table.rejects]
    except InputError as error:
        details.append(str(error))
    return rows, details

warm_up, *paths = sys.argv[1:]
outcome(warm_up, None)
with open("/proc/self/status") as status:
    (used,) = (int(line.split()[1]) << 10 for line in status if line.startswith("VmData"))
resource.setrlimit(resource.RLIMIT_DATA, (used + (400 << 20),) * 2)
print(json.dumps([[outcome(path, r) for r in (reader_of("temp"), None)] for path in paths]))
"""


def packed(*parts):
    """A gzip of bytes, and of (bytes, MiB) for that much of them. Members may follow each other."""
    return b"".join(
        gzip.compress(part[0] * (MIB // len(part[0]))) * part[1]
        if isinstance(part, tuple)
        else gzip.compress(part)
        for part in parts
    )


CSV, LINE = b"temp,note\n1,a\n", b'{"temp": 1}\n'
WIDE = b"temp," + b",".join(b"c%d" % n for n in range(20_000)) + b"\n"
# The file, the rows that are read all the same, and the complaint.
CASES = {
    "a large row": (packed(CSV, b"2,", (b"x", 17), b"\n3,c\n"), 2, "larger than 16 MiB"),
    "a large quoted row": (packed(CSV, b'2,"', (b"x", 17), b'"\n3,c\n'), 2, "larger than 16 MiB"),
    "a row of separators": (packed(CSV, b"2", (b",", 15), b"\n3,c\n"), 2, "line 3"),
    "a quote that never closes": (packed(CSV, b'2,"', (b" " * 63 + b"\n", 500)), 1, "left open"),
    "an endless header": (packed((b"x", 4096)), 0, "one record a line"),
    "an endless row": (packed(CSV, (b"1,", 4096)), 0, "one record a line"),
    "zeros": (packed((b"\0", 4096)), 0, "not CSV or JSON"),
    "blank lines": (packed((b"\n", 4096)), 0, "Cannot find the names"),
    "too many columns": (packed(WIDE), 0, "different fields"),
    "a large record": (packed(LINE, b'{"a": "', (b"x", 17), b'"}\n', LINE), 2, "than 16 MiB"),
    "an endless record": (packed(LINE, b'{"a": "', (b"x", 4096)), 1, "one record a line"),
    "a deep record": (packed(LINE, (b'{"a":', 15), b"\n", LINE), 2, "64 levels"),
    "an endless record in an array": (packed(b"[", LINE, b',{"a":"', (b"x", 4096)), 1, "16 MiB"),
    "a deep record in an array": (packed(b"[", LINE, b",", (b'{"a":', 4096)), 1, "64 levels"),
}

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")


def test_each_limit_is_refused_under_a_cap_on_memory(tmp_path, request):
    paths = [tmp_path / name for name in ("warm-up", *CASES)]
    for path, data in zip(paths, [CSV, *(case[0] for case in CASES.values())], strict=True):
        path.write_bytes(data)
    command = [sys.executable, "-c", SCRIPT, *paths]
    output = subprocess.check_output(command, cwd=request.config.rootpath, timeout=300)
    for (name, (_, rows, words)), outcomes in zip(CASES.items(), json.loads(output), strict=True):
        for read, (detail,) in outcomes:
            assert (name, read) == (name, rows)
            assert words in detail
