"""Score a Spark DataFrame with an Outlane model. The executors need Outlane."""

from collections.abc import Iterator
from pathlib import Path

import msgspec
import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame, functions
from pyspark.sql.types import StructType

from outlane import Detector, model_file
from outlane.errors import InputError
from outlane.fields.frames import as_frame, table_from_frame
from outlane.fields.reader import Reader
from outlane.fields.source import Source
from outlane.stream.settings import StreamSettings
from outlane.stream.stream import Stream

# A reason's value may be a number or a category, and a Spark column has one type.
VERDICT = """
    model string, score double, p_value double, cluster int, margin double,
    action string, class string, probability double, expected_cost map<string, double>,
    because array<struct<field: string, value: string, expected: string, share: double>>
"""


def score(
    records: DataFrame,
    model: str | Path,
    *,
    all: bool = False,
    false_alarm_rate: float | None = None,
    costs: str | Path | None = None,
) -> DataFrame:
    """The records that alert, or with `all` every one, each with a new column `verdict`.

    A record that cannot be read is kept too, with the reason in a new column `error`.
    `model` and `costs` are files on the driver.
    """
    detector = Detector.load(model, false_alarm_rate=false_alarm_rate, costs=costs)
    if detector.model.context:
        raise InputError(
            "This model judges each record with its past, and Spark keeps no order; "
            "use `outlane score`, or train without --key, --time and --ordered."
        )
    if taken := {"verdict", "error"} & {name.lower() for name in records.columns}:
        raise InputError(f"The records already have a column {min(taken)!r}; drop or rename it.")
    packed, policy = model_file.encode(detector.model), detector.policy

    # Spark sends a nested function by value, so the executors need no copy of this file.
    def judge(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        stream = Stream(model_file.decode(packed, "model"), policy, StreamSettings(incidents=False))
        reader = Reader(stream.model.schema, where=stream.model.schema.where)
        for arrow in batches:
            table = table_from_frame(as_frame(arrow), Source(), wanted=reader.wanted)
            reader.check_header(table.header, "the DataFrame")
            batch = reader.read(table)
            verdicts = stream.advance(batch)
            rows = np.arange(len(batch)) if all else verdicts.alerts
            lines = list(map(msgspec.json.encode, verdicts.messages(rows)))
            kept = [*batch.positions[rows], *(reject.position for reject in batch.rejects)]
            verdict = pa.array(lines + [None] * len(batch.rejects), pa.string())
            error = pa.array([None] * len(lines) + [r.detail for r in batch.rejects], pa.string())
            taken = arrow.take(pa.array(kept, pa.int64()))
            yield taken.append_column("verdict", verdict).append_column("error", error)

    schema = StructType([*records.schema]).add("verdict", "string").add("error", "string")
    judged = records.mapInArrow(judge, schema)
    return judged.withColumn("verdict", functions.from_json("verdict", VERDICT))
