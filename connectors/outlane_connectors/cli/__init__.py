"""The `outlane` command. Each command imports its heavy libraries only once it runs."""

import gc
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from cyclopts import App, CycloptsError, Parameter

from outlane.errors import InputError, OutlaneError
from outlane_connectors.cli.config import config_file, variables
from outlane_connectors.terminal import say

COMMANDS = {
    "demo": "Watch Outlane work on real data, with no Kafka installed.",
    "train": "Learn what is normal from a file or a topic's history.",
    "score": "Judge records, and write the alerts as JSON Lines.",
    "evaluate": "Show what a model would have done with past data.",
    "inspect": "Describe a model in plain words.",
    "run": "Watch a Kafka topic and publish alerts.",
}


def launch() -> int:
    """`main` as a process of its own."""
    # The libraries load many lasting objects, which the collector would search again and again.
    gc.set_threshold(200_000)
    try:
        return main()
    finally:
        gc.freeze()


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and return the exit code: 2 for the user's mistake and 1 for a failure."""
    tokens = sys.argv[1:] if arguments is None else list(arguments)
    try:
        return _app().meta(tokens) or 0
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # The reader has seen enough, as `head` does.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except Exception as error:
        if "--traceback" in tokens or os.environ.get("OUTLANE_TRACEBACK"):
            raise
        return _report(error)


def _app() -> App:
    app = App(
        name="outlane",
        help="Streaming anomaly detection at the false-alarm rate you ask for.",
        version=_version,
        default_parameter=Parameter(negative_iterable=(), negative_none=()),
        help_format="plaintext",
        result_action="return_value",
        exit_on_error=False,
        print_error=False,
    )
    for place, (name, summary) in enumerate(COMMANDS.items()):
        app.command(f"{__name__}.{name}:{name}", name=name, help=summary, sort_key=place)

    @app.meta.default
    def configure(
        *tokens: Annotated[str, Parameter(show=False, allow_leading_hyphen=True)],
        config: Annotated[Path | None, Parameter(env_var="OUTLANE_CONFIG")] = None,
        traceback: Annotated[bool, Parameter(negative=())] = False,
    ) -> int | None:
        """
        Parameters
        ----------
        config
            TOML file of options. A flag beats an OUTLANE_* variable, which beats the file.
        traceback
            Show where an error arose.
        """
        app.config = [variables(app), *([config_file(app, config)] if config else [])]
        return app(tokens)

    return app


def _version() -> str:
    from importlib.metadata import version

    return version("outlane")


def _report(error: Exception) -> int:
    if isinstance(error, OutlaneError | CycloptsError):
        say(f"outlane: {error}")
        return 2 if isinstance(error, InputError | CycloptsError) else 1
    say(f"outlane: failed with {error!r}; --traceback shows where.")
    return 1
