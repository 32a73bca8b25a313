"""Reading deploy/, and running its commands outside their containers."""

import json
import subprocess
from contextlib import contextmanager
from pathlib import Path

import yaml

DEPLOY = Path(__file__).parents[2] / "deploy"


def read(path):
    return yaml.safe_load((DEPLOY / path).read_text())


def dashboard():
    return json.loads((DEPLOY / "grafana/dashboards/outlane.json").read_text())


def localised(text, replacements):
    """The text with this machine's addresses and paths in place of a container's."""
    for theirs, ours in replacements.items():
        text = text.replace(theirs, str(ours))
    return text


@contextmanager
def running(*command):
    with subprocess.Popen(list(map(str, command))) as process:
        try:
            yield process
        finally:
            process.kill()
