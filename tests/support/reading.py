"""Readers and plain views of batches, for the tests of formats."""

import json

from hypothesis import HealthCheck, settings

from outlane.fields.reader import Reader
from outlane.fields.schema import Category, Number, Schema
from outlane.fields.source import Source
from outlane.fields.values import to_text
from outlane_connectors.formats.files import read_tables
from outlane_connectors.formats.settings import FormatSettings

TOPIC = Source(topic="readings")


def seeded(examples):
    return settings(
        max_examples=examples,
        derandomize=True,
        deadline=None,
        database=None,
        suppress_health_check=list(HealthCheck),
    )


def reader_of(numbers="", categories="", key=None, time=None, **options):
    """Fields are given with spaces between. One that ends in ? is not required."""
    schema = Schema(
        tuple(Number(name.rstrip("?"), "?" not in name) for name in numbers.split()),
        tuple(Category(name.rstrip("?"), ("tcp",), "?" not in name) for name in categories.split()),
        key=key,
        time=time,
    )
    return Reader(schema, **options)


def rows_of(batch):
    """{position: [numbers..., categories..., key, time]}, with None for what is missing."""
    columns = batch.numbers.T.tolist()
    columns += [cells.map(to_text).tolist() for cells in batch.spellings]
    columns += [batch.keys.tolist()] if batch.keys is not None else []
    columns += [batch.times.tolist()] if batch.times is not None else []
    rows = ([cell if cell == cell else None for cell in row] for row in zip(*columns, strict=True))
    return dict(zip(batch.positions.tolist(), rows, strict=True))


def decode(decoder, reader, values, **columns):
    """The batch of these messages, at offsets from 0. Dicts are sent as JSON."""
    values = [json.dumps(value).encode() if isinstance(value, dict) else value for value in values]
    return reader.read(decoder.decode(TOPIC, range(len(values)), values, **columns))


def read_file(path, reader, **options):
    """The rows and the rejects of a whole file."""
    rows, rejects = {}, []
    for table in read_tables(str(path), FormatSettings(**options), reader):
        batch = reader.read(table)
        rows |= rows_of(batch)
        rejects += batch.rejects
    return rows, rejects
