"""Arrow's tables as polars frames, which have fewer types."""

from typing import Any


def from_arrow(table: Any) -> Any:
    import polars as pl
    import pyarrow as pa

    schema = pa.schema(map(_plain_field, table.schema), table.schema.metadata)
    unchanged = schema.equals(table.schema, check_metadata=True)
    return pl.DataFrame(table if unchanged else table.cast(schema))


def _plain_field(field: Any) -> Any:
    if b"ARROW:extension:name" in (field.metadata or ()):  # one that is not registered
        field = field.remove_metadata()
    return field.with_type(_plain(field.type))


def _plain(kind: Any) -> Any:
    import pyarrow as pa

    match kind:
        case pa.BaseExtensionType():
            return _plain(kind.storage_type)
        case pa.StructType():
            return pa.struct(map(_plain_field, kind))
        case pa.MapType():
            return pa.list_(pa.struct([kind.key_field, kind.item_field]))
        case pa.Decimal256Type():
            return pa.float64()
        case pa.TimestampType() if kind.tz:  # Polars knows no zone such as +05:30.
            return pa.timestamp(kind.unit, "UTC")
    return kind
