"""Benchmarks print Markdown, so that their output can go into the docs as it is."""

from collections.abc import Iterable, Sequence


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print each row as soon as it is ready. Floats get one decimal; format others yourself."""
    print()
    _print_row(headers)
    print("|" + "---|" * len(headers))
    for row in rows:
        _print_row(row)
    print()


def _print_row(cells: Sequence[object]) -> None:
    texts = (f"{cell:.1f}" if isinstance(cell, float) else str(cell) for cell in cells)
    print("| " + " | ".join(texts) + " |", flush=True)
