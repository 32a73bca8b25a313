"""Tables in plain text."""

from collections.abc import Iterable, Iterator, Sequence

# One long name must not push every other line off the screen.
_WIDEST = 40


def table(rows: Iterable[Sequence[object]], right: bool = False) -> Iterator[str]:
    """Indented lines of aligned cells. With `right`, all columns but the first align right.

    >>> print(*table([("a", 1), ("long", 20)], right=True), sep="\\n")
      a      1
      long  20
    """
    texts = [[str(cell).replace("\n", "\\n") for cell in row] for row in rows]
    widths = [min(max(map(len, column)), _WIDEST) for column in zip(*texts, strict=True)]
    align = str.rjust if right else str.ljust
    for first, *others in texts:
        cells = first.ljust(widths[0]), *map(align, others, widths[1:])
        yield "  ".join(("", *cells)).rstrip()
