"""Rows and state for trying one stage, or the first half of the path, without a model."""

import numpy as np

from outlane.features.features import AddFeatures, Columns, Features
from outlane.fields.batch import Batch
from outlane.fields.columns import Cells
from outlane.fields.schema import Number, Schema
from outlane.fields.source import Source
from outlane.pipeline import Placing
from outlane.state.state import State

KEYED = Schema((Number("x"),), (), key="key", time="time")
UNKEYED = Schema((Number("x"),), (), time="time")


def described(values, times=None, keys=None, features=()):
    """The rows of one field `x`, once a new stream has added these features' columns."""
    schema, count = KEYED if keys else UNKEYED, len(values)
    columns, codes = Columns(schema, Features(features)), np.zeros((count, 0), np.int32)
    batch = Batch(Source(), np.arange(count), np.c_[values], codes, keys and Cells.of(keys), times)
    placing = Placing(schema, state := State(schema), count, context=True, pace=None, interval=None)
    placing.stages.append(AddFeatures(state, columns))
    return placing.run(batch)
