"""Reading messages and files into batches, beside the bare decoders and polars.

The records are synthetic, since the cost depends on their form and not on their values. The bare
decoders only decode; Outlane also applies the input rules, and each result is checked.
"""

import io
import json
import time
from base64 import b64encode
from collections.abc import Callable, Iterator
from functools import partial
from operator import attrgetter
from pathlib import Path
from typing import Any

import fastavro
import msgspec
import numpy as np
import orjson
import polars as pl
from google.protobuf import descriptor_pool, message_factory
from google.protobuf.descriptor_pb2 import FieldDescriptorProto, FileDescriptorProto

from benchmarks.speed.measure import compare, seconds
from outlane.fields.reader import Reader
from outlane.fields.schema import Category, Number, Schema
from outlane.fields.source import Source
from outlane_connectors.formats.files import read_tables
from outlane_connectors.formats.messages import Decoder
from outlane_connectors.formats.settings import FormatSettings
from tests.support.registry import SchemaRegistry

BATCH, FILE_ROWS = 5000, 200_000
NAMES = [f"field_{j}" for j in range(20)]
NUMBERS = np.random.default_rng(0).normal(50, 10, (FILE_ROWS, len(NAMES))).round(4)
RECORDS = [dict(zip(NAMES, row, strict=True)) for row in NUMBERS[:BATCH].tolist()]
PLAIN = Schema(tuple(map(Number, NAMES)), ())
PROTO = (Category("proto", ("tcp", "udp")),)

# A name, the schema that reads them, the messages, and the bare decoder with its name.
Case = tuple[str, Schema, list[bytes], str, Callable[[bytes], Any]]


def json_cases() -> Iterator[Case]:
    def case(name: str, schema: Schema, change: Callable[[int, dict[str, Any]], object]) -> Case:
        values = [orjson.dumps(change(row, record)) for row, record in enumerate(RECORDS)]
        return f"JSON, {name}", schema, values, "orjson", orjson.loads

    clean = case("20 numbers", PLAIN, lambda _, record: record)
    struct = msgspec.defstruct("Record", [(name, float) for name in NAMES], gc=False)
    yield *clean[:3], "msgspec, to structs", msgspec.json.Decoder(struct).decode
    yield clean
    yield case("a null in each", PLAIN, lambda row, record: record | {NAMES[1 + row % 19]: None})
    yield case(
        "one absent in each", PLAIN, lambda row, r: {n: r[n] for n in r if n != NAMES[1 + row % 19]}
    )
    yield case(
        "1% with a number as text", PLAIN, lambda row, r: r if row % 100 else r | {NAMES[1]: "1.5"}
    )
    nested = Schema(tuple(Number(f"values.{name}") for name in NAMES), ())
    yield case("nested", nested, lambda row, record: {"id": row, "values": record})
    keyed = Schema(PLAIN.numbers, PROTO, key="host", time="at")
    yield case("with a category, key and epoch time", keyed, lambda row, r: r | context(row, row))
    iso = "2026-01-01T00:00:00.{:06}Z".format
    yield case("the same with an ISO time", keyed, lambda row, r: r | context(row, iso(row)))
    yield case("from Debezium", PLAIN, lambda _, r: {"after": r, "source": {}, "op": "c"})


def context(row: int, at: object) -> dict[str, object]:
    return {"proto": ("tcp", "udp")[row % 2], "host": f"host-{row % 100}", "at": at}


def avro_case(registry: SchemaRegistry) -> Case:
    schema = {
        "type": "record",
        "name": "R",
        "fields": [{"name": n, "type": "double"} for n in NAMES],
    }
    frame = registry.add("avro", {"schema": json.dumps(schema)})["id"].to_bytes(5)
    parsed, values = fastavro.parse_schema(schema), []
    for record in RECORDS:
        fastavro.schemaless_writer(payload := io.BytesIO(), parsed, record)
        values.append(frame + payload.getvalue())

    def bare(value: bytes) -> Any:
        return fastavro.schemaless_reader(io.BytesIO(value[5:]), parsed)

    return "Avro, 20 numbers", PLAIN, values, "fastavro", bare


def protobuf_case(registry: SchemaRegistry) -> Case:
    double = FieldDescriptorProto.TYPE_DOUBLE
    fields = [{"name": name, "number": j, "type": double} for j, name in enumerate(NAMES, 1)]
    messages = [{"name": "R", "field": fields}]
    file = FileDescriptorProto(name="r.proto", syntax="proto3", message_type=messages)
    schema = {"schema": b64encode(file.SerializeToString()).decode(), "schemaType": "PROTOBUF"}
    frame = registry.add("protobuf", schema)["id"].to_bytes(5) + b"\0"
    added = descriptor_pool.DescriptorPool().AddSerializedFile(file.SerializeToString())
    kind = message_factory.GetMessageClass(added.message_types_by_name["R"])
    values = [frame + kind(**record).SerializeToString() for record in RECORDS]
    get = attrgetter(*NAMES)
    return "Protobuf, 20 numbers", PLAIN, values, "upb", lambda v: get(kind.FromString(v[6:]))


def messages() -> Iterator[list[str]]:
    for case in json_cases():
        yield message_row(case, FormatSettings())
    with SchemaRegistry() as registry:
        for case in avro_case(registry), protobuf_case(registry):
            yield message_row(case, FormatSettings(registry=registry.url))


def message_row(case: Case, settings: FormatSettings) -> list[str]:
    name, schema, values, peer, bare = case
    reader = Reader(schema)
    decoder, offsets = Decoder(settings, reader), np.arange(BATCH)

    def read() -> Any:
        return reader.read(decoder.decode(Source(topic="t"), offsets, values)).numbers[:, 0]

    for _ in range(2):  # The first batch teaches the decoder the messages' shape.
        assert np.array_equal(read(), NUMBERS[:BATCH, 0])
    return _row(["Reading a message", name, peer], read, lambda: list(map(bare, values)), BATCH)


def files(folder: Path) -> Iterator[list[str]]:
    frame = pl.DataFrame(NUMBERS, NAMES).with_columns(proto=pl.lit("tcp"), note=pl.lit("a, b"))
    german = {"separator": ";", "decimal_comma": True}
    for name, write, read, options in [
        ("CSV", frame.write_csv, pl.read_csv, {}),
        ("CSV with decimal commas", frame.write_csv, pl.read_csv, german),
        ("Parquet", frame.write_parquet, pl.read_parquet, {}),
        ("JSON Lines", frame.write_ndjson, pl.read_ndjson, {}),
    ]:
        write(folder / "data", **options)
        yield file_row(name, folder / "data", partial(read, **options))


def file_row(name: str, path: Path, bare: Callable[[Path], pl.DataFrame]) -> list[str]:
    reader = Reader(Schema(PLAIN.numbers, PROTO))

    def read() -> list[Any]:
        return [reader.read(t).numbers for t in read_tables(str(path), FormatSettings(), reader)]

    assert np.array_equal(np.concatenate(read()), NUMBERS)
    names = ["Reading a row", name, "polars"]
    return _row(names, read, lambda: bare(path).select(NAMES).to_numpy(), FILE_ROWS)


def _row(names: list[str], ours: Callable, bare: Callable, records: int) -> list[str]:
    """In CPU time, since polars reads with every core."""
    return compare(
        names,
        lambda: seconds(ours, time.process_time) / records,
        lambda: seconds(bare, time.process_time) / records,
    )
