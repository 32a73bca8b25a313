"""Secrets come from files or variables, since any user of a machine can read command lines."""

import os
from pathlib import Path

from outlane.errors import InputError


def read_secret(file: Path | None, variable: str) -> str | None:
    """The file's one line or, with no file, the variable."""
    return read_text(file).rstrip("\n") if file else os.environ.get(variable)


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except (OSError, UnicodeError) as error:
        reason = getattr(error, "strerror", "not UTF-8")
        raise InputError(f"Cannot read {path} ({reason}); check the path and its rights.") from None
