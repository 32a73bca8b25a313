"""Standard error: notes and progress. Standard output is kept for results."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from outlane.progress import Progress, silent


def say(text: str) -> None:
    print(plain(text), file=sys.stderr, flush=True)


def plain(text: str) -> str:
    """Text with its control characters spelled out, so that data cannot drive the terminal."""
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


@contextmanager
def progress_bar(shown: bool = True) -> Iterator[Progress]:
    """A bar that names the current stage, and vanishes at the end. Only a terminal gets one."""
    if not (shown and sys.stderr.isatty()):
        yield silent
        return
    from rich import progress
    from rich.console import Console

    stage = progress.TextColumn("{task.description}", markup=False)
    columns = (
        stage,
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
    )
    with progress.Progress(
        *columns, console=Console(stderr=True), transient=True, redirect_stdout=False
    ) as bar:
        task = bar.add_task("Starting", total=1.0)
        yield lambda name, done: bar.update(task, description=name, completed=min(done, 0.999))
