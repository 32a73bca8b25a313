"""Options from OUTLANE_* variables and from a TOML file.

One file or environment serves every command: an option of another command is passed over, and
only a name that no command knows is an error.
"""

import difflib
import os
import tomllib
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any, TypeAlias

from cyclopts import App, ArgumentCollection
from cyclopts.config import Dict, Env

from outlane.errors import InputError

PREFIX = "OUTLANE_"

Config: TypeAlias = Callable[[App, tuple[str, ...], ArgumentCollection], None]


def variables(root: App) -> Config:
    def apply(app: App, commands: tuple[str, ...], arguments: ArgumentCollection) -> None:
        given = {_spell(name[len(PREFIX) :]) for name in os.environ if name.startswith(PREFIX)}
        if others := given - _names(arguments) - {"config", "traceback"}:
            known = _all_names(root)
            # Only a near miss is refused: secrets and Kubernetes use the prefix too.
            secrets = {name.removesuffix("-file") for name in known}
            for name in sorted(others - known - secrets):
                close = difflib.get_close_matches(name, known, n=1, cutoff=0.81)
                if close and not name.endswith("-password"):
                    raise InputError(
                        f"{_variable(name)} is not an option; did you mean {_variable(close[0])}?"
                    )
        Env(PREFIX, command=False)(app, commands, arguments)

    return apply


def config_file(root: App, path: Path) -> Config:
    """Keys are the options' names. A table named after a command applies to it alone."""

    def apply(app: App, commands: tuple[str, ...], arguments: ArgumentCollection) -> None:
        document, own = _read(path), _names(arguments)
        tables = {name: document.pop(name) for name in root if isinstance(document.get(name), dict)}
        shared = _spelled(document)
        _refuse_unknown([k for k, v in shared.items() if isinstance(v, dict)], list(root), path)
        if shared.keys() - own:
            _refuse_unknown(shared, _all_names(root), path)
        specific = _spelled(tables.get(commands[0], {}) if commands else {})
        _refuse_unknown(specific, own, path)
        options = {name: value for name, value in (shared | specific).items() if name in own}
        Dict(options, use_commands_as_keys=False, source=str(path))(app, commands, arguments)

    return apply


def _read(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot read {path} ({error.strerror}); check the path.") from None
    except UnicodeError:
        raise InputError(f"{path} is not UTF-8; save it as UTF-8.") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from None


def _refuse_unknown(options: Collection[str], known: Collection[str], path: Path) -> None:
    for name in options:
        if name not in known:
            (nearest,) = difflib.get_close_matches(name, known, n=1, cutoff=0)
            raise InputError(f"{path} has {name!r} where it is unknown; did you mean {nearest!r}?")


def _names(arguments: ArgumentCollection) -> set[str]:
    return {name[2:] for argument in arguments for name in argument.names if name[:2] == "--"}


def _all_names(root: App) -> set[str]:
    commands = (root[name] for name in root if not name.startswith("-"))
    return {name for app in commands for name in _names(app.assemble_argument_collection())}


def _spelled(options: Mapping[str, Any]) -> dict[str, Any]:
    return {_spell(name): value for name, value in options.items()}


def _spell(name: str) -> str:
    return name.lower().replace("_", "-")


def _variable(name: str) -> str:
    return PREFIX + name.upper().replace("-", "_")
