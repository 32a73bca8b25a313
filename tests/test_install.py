"""The package as users get it: built into a wheel, and imported from outside the checkout."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_the_wheel_holds_all_of_the_source_and_runs(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    (path,) = tmp_path.glob("outlane-*.whl")
    with zipfile.ZipFile(path) as wheel:
        wheel.extractall(tmp_path / "site")
    source = {
        file.relative_to(ROOT / top).as_posix()
        for top in ("detector", "connectors")
        for file in (ROOT / top).rglob("*")
        if file.is_file() and "__pycache__" not in file.parts
    }
    assert source == {name for name in wheel.namelist() if ".dist-info/" not in name}

    script = "import outlane_connectors.cli as cli; print(cli.__file__); cli.main(['--help'])"
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    output = subprocess.check_output(
        [sys.executable, "-c", script], env=environment, cwd=tmp_path, text=True
    )
    assert output.startswith(str(tmp_path / "site"))
    assert "Watch a Kafka topic" in output
