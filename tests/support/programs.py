"""Outside programs that some tests need."""

import os
import secrets
import shutil
import socket
import time
from contextlib import suppress

import pytest


def require(program):
    """The program's path. Without it the test skips, or fails where CI=true."""
    path = shutil.which(program)
    if path is None:
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up(f"{program} is not installed")
    return path


def free_port():
    """Below the range that outgoing connections take, so it stays free while a broker is down."""
    while True:
        with socket.socket() as probe, suppress(OSError):
            probe.bind(("127.0.0.1", 10_000 + secrets.randbelow(22_000)))
            return probe.getsockname()[1]


def eventually(condition, seconds=60):
    """Call until the result is true, and return it."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"still not so after {seconds} s"
        time.sleep(0.05)
    return result
