"""`outlane demo`."""

from outlane.errors import InputError


def demo(*, records: int | None = None) -> None:
    """Watch Outlane work on real data, with no Kafka installed.

    Trains on the first rows of the Shuttle data, then streams the later ones through an embedded
    broker and the real daemon. It needs no network and leaves no file.

    Parameters
    ----------
    records
        How many records to stream: all 29,097 unless given. Past those, the data starts over.
    """
    if records is not None and records < 1:
        raise InputError(f"--records is {records}; give 1 or more.")

    from outlane_connectors.demo.show import show

    show(records)
