"""Search coding: error-correcting codes for any number of classes and any minimum distance.

The search scans the integers upward from 0, and keeps each one whose bits differ from all kept
ones in at least `distance` places (Jiang and Yang, 2004). The kept words are closed under XOR, so
only the 2nd, 3rd, 5th, 9th... have to be found, and each follows from a table of distances.
"""

from collections.abc import Iterator
from functools import cache
from itertools import islice, takewhile
from numbers import Integral

import numpy as np

from outlane.arrays import Flags
from outlane.errors import InputError
from outlane.fields.labels import MAX_CLASSES

# The table of distances doubles with each check bit. These keep it to a few megabytes.
LONGEST_DISTANCE = 12
LONGEST_WORD = 32


def search_code(classes: int, distance: int) -> Flags:
    """A word for each class, as a row of bits. The length is that of the largest word.

    >>> search_code(4, 3).astype(int).tolist()
    [[0, 0, 0, 0, 0], [0, 0, 1, 1, 1], [1, 1, 0, 0, 1], [1, 1, 1, 1, 0]]
    """
    _check_range("number of classes", classes, MAX_CLASSES)
    _check_range("code's distance", distance, LONGEST_DISTANCE)
    words = np.array(_words(int(classes - 1).bit_length(), int(distance))[:classes])
    places = np.arange(int(words[-1]).bit_length())[::-1]
    return (words[:, None] >> places & 1).astype(bool)


def code_size(length: int, distance: int) -> int:
    """The table of code sizes: how many words the search finds among those of `length` bits.

    >>> code_size(7, 3), code_size(8, 4)
    (16, 16)
    """
    _check_range("code's length", length, LONGEST_WORD)
    _check_range("code's distance", distance, LONGEST_DISTANCE)
    fitting = takewhile(lambda word: word.bit_length() <= length, _basis(int(distance)))
    return 1 << len(list(fitting))


@cache
def _words(dimension: int, distance: int) -> tuple[int, ...]:
    words = [0]
    for generator in islice(_basis(distance), dimension):
        words += [generator ^ word for word in words]
    return tuple(words)


def _basis(distance: int) -> Iterator[int]:
    """The words that double the code. Each is the smallest that is far enough from all before."""
    # XOR with kept words clears a word's leading places and keeps its distance to the code. So
    # `gaps` holds that distance only for each setting of the other, free places.
    gaps = np.zeros(1, np.uint8)
    free: list[int] = []
    length = 0
    while True:
        # The fewest new places are needed in front of the word that is already furthest away.
        furthest = int(gaps.argmax())
        added = distance - int(gaps[furthest])
        tail = sum(1 << place for bit, place in enumerate(free) if furthest >> bit & 1)
        yield ((1 << added) - 1) << length | tail
        ones = np.bitwise_count(np.arange(1 << added - 1))[:, None]
        across = gaps[np.arange(len(gaps)) ^ furthest]
        gaps = np.minimum(ones + gaps, added - ones + across).ravel()
        free += range(length, length + added - 1)
        length += added


def _check_range(name: str, value: int, largest: int) -> None:
    if not isinstance(value, Integral) or not 1 <= value <= largest:
        raise InputError(f"The {name} is {value!r}; use a whole number from 1 to {largest}.")
