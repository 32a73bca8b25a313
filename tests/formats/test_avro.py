"""Messages are written by Confluent's serializer, so the framing is not our own idea of it."""

import json
from datetime import UTC, datetime
from decimal import Decimal
from uuid import UUID

from confluent_kafka.schema_registry import Schema, SchemaReference, topic_subject_name_strategy
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.serialization import SerializationContext
from hypothesis import given
from hypothesis import strategies as st

from outlane.fields.source import Reason
from outlane_connectors.formats.messages import Decoder
from outlane_connectors.formats.settings import FormatSettings
from tests.support.reading import decode, reader_of, rows_of, seeded

READER = reader_of("temp load", "proto")
ROW = {"temp": 20.5, "load": 3, "proto": "tcp"}


def record(name="Reading", **types):
    fields = [{"name": field, "type": kind} for field, kind in types.items()]
    return {"type": "record", "name": name, "fields": fields}


FIRST = record(temp="double", load=["null", "long"], proto="string")


def write(registry, schema, value, references=()):
    serialize = AvroSerializer(
        registry.client(),
        Schema(json.dumps(schema), "AVRO", list(references)),
        conf={"subject.name.strategy": topic_subject_name_strategy},
    )
    return serialize(value, SerializationContext("readings", "value"))


def read(registry, values, reader=READER, **columns):
    return decode(Decoder(FormatSettings(registry=registry.url), reader), reader, values, **columns)


def test_versions_of_a_schema_share_a_batch_with_plain_json(registry):
    grown = record(site="string", proto="string", load="double", temp="float")
    shrunk = record(temp="double", proto="string")
    renamed = record(celsius="double", load="long", proto="string")
    renamed["fields"][0]["aliases"] = ["temp"]
    values = [
        write(registry, FIRST, ROW),
        write(registry, FIRST, ROW | {"load": None}),
        write(registry, grown, ROW | {"site": "a"}),
        write(registry, shrunk, ROW),
        write(registry, renamed, ROW | {"celsius": 7}),
        ROW,
    ]
    rows = list(rows_of(read(registry, values)).values())
    full, without_load = [20.5, 3, "tcp"], [20.5, None, "tcp"]
    assert rows == [full, without_load, full, without_load, [7, 3, "tcp"], full]


def test_logical_and_nested_types(registry):
    schema = record(
        price={"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2},
        inner=record("Inner", hops={"type": "array", "items": "int"}),
        tags={"type": "map", "values": "double"},
        proto={"type": "enum", "name": "Proto", "symbols": ["tcp", "udp"]},
        host={"type": "string", "logicalType": "uuid"},
        at={"type": "long", "logicalType": "timestamp-micros"},
    )
    value = {
        "price": Decimal("-12.34"),
        "inner": {"hops": [5, 6]},
        "tags": {"a": 0.5},
        "proto": "udp",
        "host": UUID(int=1),
        "at": datetime(2026, 1, 1, 0, 0, 0, 250000, UTC),
    }
    reader = reader_of("price inner.hops tags.a", "proto", key="host", time="at")
    batch = read(registry, [write(registry, schema, value)], reader)
    assert rows_of(batch) == {0: [-12.34, 2, 0.5, "udp", str(UUID(int=1)), 1767225600.25]}


def test_a_schema_may_refer_to_others(registry):
    registry.add("load", {"schema": json.dumps(record("Load", cpu="double"))})
    schema = record(before="Load", now="Load")
    value = {"before": {"cpu": 1}, "now": {"cpu": 2}}
    message = write(registry, schema, value, [SchemaReference("Load", "load", 1)])
    assert rows_of(read(registry, [message], reader_of("before.cpu now.cpu"))) == {0: [1, 2]}


def test_debezium_changes_and_keys(registry):
    schema = record(
        "Envelope",
        before=["null", FIRST],
        after=["null", "Reading"],
        source=record("Source", table="string"),
        op="string",
    )
    source = {"table": "readings"}
    values = [
        write(registry, schema, {"before": None, "after": ROW, "source": source, "op": "c"}),
        write(registry, schema, {"before": ROW, "after": None, "source": source, "op": "d"}),
        None,
    ]
    keys = [write(registry, record("Key", id="long"), {"id": 17})] * 3
    batch = read(registry, values, reader_of("temp", key="@key"), keys=keys)
    assert rows_of(batch) == {0: [20.5, "17"]}
    assert batch.skipped == {"delete": 1, "tombstone": 1}


def test_a_message_cut_anywhere_or_too_long_is_rejected(registry):
    whole = write(registry, FIRST, ROW)
    values = [*(whole[:end] for end in range(len(whole))), whole + b"\0"]
    batch = read(registry, [*values, whole])
    assert list(rows_of(batch)) == [len(values)]
    assert [reject.reason for reject in batch.rejects] == [Reason.BROKEN] * len(values)


def test_a_chain_of_records_may_not_pass_the_limit_on_depth(registry):
    frame = write(registry, record("Link", next=["null", "Link"]), {"next": None})[:5]
    batch = read(registry, [frame + b"\2" * links + b"\0" for links in (64, 1_000_000)])
    assert [reject.reason for reject in batch.rejects] == [Reason.TOO_DEEP] * 2


def test_no_payload_crashes(registry):
    schema = record(
        at={"type": "long", "logicalType": "timestamp-millis"},
        temp=["null", {"type": "bytes", "logicalType": "decimal", "precision": 4, "scale": 1}],
        load={"type": "array", "items": "int"},
        proto="string",
    )
    frame = write(registry, schema, {"at": 0, "temp": None, "load": [], "proto": ""})[:5]
    reader = reader_of("temp load", "proto", time="at")
    decoder = Decoder(FormatSettings(registry=registry.url), reader)

    @seeded(200)
    @given(st.lists(st.lists(st.sampled_from([0, 1, 2, 4, 127, 254, 255])).map(bytes)))
    def check(payloads):
        batch = decode(decoder, reader, [frame + payload for payload in payloads])
        assert len(batch) + len(batch.rejects) == len(payloads)

    check()
