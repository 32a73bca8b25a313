"""The record inside an envelope of Kafka Connect or Debezium."""

import base64
from collections.abc import Collection
from enum import StrEnum
from typing import Any

from outlane_connectors.formats.errors import UnreadableError

_DECIMAL = "org.apache.kafka.connect.data.Decimal"


class Skip(StrEnum):
    """Why a message holds no record."""

    TOMBSTONE = "tombstone"
    DELETE = "delete"


def is_connect(message: Any) -> bool:
    return type(message) is dict and message.keys() == {"schema", "payload"}


def is_debezium(message: Any) -> bool:
    return (
        type(message) is dict
        and message.get("op") in ("c", "r", "u", "d", "t")
        and type(message.get("source")) is dict
        and ("after" in message or "before" in message or "connector" in message["source"])
    )


def unwrap(parents: Collection[str], message: Any) -> Any:
    """The record, or a `Skip`.

    `parents` are the objects that hold the model's fields: an envelope stays shut for a model that
    was trained on it whole.
    """
    if is_connect(message) and "payload" not in parents:
        if message["payload"] is None:
            return Skip.TOMBSTONE
        message = _with_decimals(message["payload"], message["schema"])
    if is_debezium(message) and "after" not in parents:
        if message["op"] in ("d", "t"):
            return Skip.DELETE
        message = message.get("after")
        if type(message) is dict and dict in map(type, message.values()):
            return {name: _scaled(value) for name, value in message.items()}
    return message


def _with_decimals(value: Any, schema: Any) -> Any:
    """Connect's JSON spells a decimal in base64, and only the schema tells that from text."""
    if type(schema) is not dict:
        return value
    if type(value) is dict and type(fields := schema.get("fields")) is list:
        for field in fields:
            name = field.get("field") if type(field) is dict else None
            if type(name) is str and type(value.get(name)) in (dict, str):
                value[name] = _with_decimals(value[name], field)
    elif type(value) is str and schema.get("name") == _DECIMAL:
        parameters = schema.get("parameters")
        return _decimal(value, parameters.get("scale") if type(parameters) is dict else None)
    return value


def _scaled(value: Any) -> Any:
    """Debezium writes a NUMERIC column of no fixed scale as a struct."""
    match value:
        case {"scale": int(scale), "value": str(unscaled) | bytes(unscaled)} if len(value) == 2:
            return _decimal(unscaled, scale)
    return value


def _decimal(unscaled: str | bytes, scale: Any) -> float:
    try:
        if isinstance(unscaled, str):
            unscaled = base64.b64decode(unscaled, validate=True)
        return float(f"{int.from_bytes(unscaled, signed=True)}e{-int(scale)}")
    except (ValueError, TypeError, OverflowError):
        raise UnreadableError(
            "it holds a decimal that is not as Kafka Connect writes one"
        ) from None
