"""Avro payloads as records. fastavro turns logical types into dates, decimals and UUIDs."""

import io
import json
from collections.abc import Callable, Collection, Iterable
from functools import partial
from typing import Any

import fastavro

from outlane_connectors.formats.errors import UnreadableError


def avro_parser(
    schema: str, imports: Iterable[str], wanted: Collection[str]
) -> Callable[[bytes], Any]:
    """`imports` are the schemas that `schema` refers to, each after those that it needs."""
    parts = {part for name in wanted for part in name.split(".")}
    load = partial(json.loads, object_hook=partial(_under_known_name, parts))
    named: dict[str, Any] = {}
    for text in imports:
        fastavro.parse_schema(load(text), named)
    parsed = fastavro.parse_schema(load(schema), named)

    def parse(payload: bytes) -> Any:
        stream = io.BytesIO(payload)
        try:
            record = fastavro.schemaless_reader(stream, parsed, None)
        except RecursionError:
            raise
        except Exception:  # Each type fails in its own way, from EOFError to OverflowError.
            raise UnreadableError("it is cut off, or is not the Avro that its id names") from None
        if stream.tell() < len(payload):
            raise UnreadableError("it is longer than the Avro that its id names")
        return record

    return parse


def _under_known_name(known: Collection[str], field: dict[str, Any]) -> dict[str, Any]:
    """A renamed field keeps its old name as an alias, and the model may know it by that one."""
    if "aliases" in field and field.get("type") not in ("record", "enum", "fixed"):
        names = (field["name"], *field["aliases"])
        field["name"] = next((name for name in names if name in known), field["name"])
    return field
