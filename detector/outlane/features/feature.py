"""What a feature must do. docs/architecture.md has an example."""

from collections.abc import Mapping
from typing import ClassVar, Self

from outlane.arrays import Flags, Floats
from outlane.errors import InputError, OutlaneError
from outlane.fields.schema import Schema
from outlane.rows import Call, Rows
from outlane.state.state import Kept, Keyed
from outlane.storage.plain import Stored, pack, unpack

_KINDS: dict[str, type["Feature"]] = {}


class Feature(Stored, frozen=True):
    """Columns that the one-class model reads beside a record's numbers.

    Its fields are what training learned, and go into the model file under the name of its class.
    What it remembers of each key goes into the stream's snapshots under the same name.
    """

    kept: ClassVar[Mapping[str, Kept]] = {}
    version: ClassVar[int] = 1  # of `kept`

    def __init_subclass__(cls) -> None:
        home = _KINDS.get(cls.__name__, cls).__module__
        if home != cls.__module__:  # In one module, as in a notebook, it is only defined again.
            raise InputError(f"{home} has a feature named {cls.__name__}; choose another name.")
        _KINDS[cls.__name__] = cls

    @classmethod
    def fit(cls, schema: Schema, rows: Rows, normal: Flags) -> Self | None:
        """Learn from the training rows, or return None if they give it nothing to do.

        All of them join their keys, as they would in a stream, but only `normal` ones set a scale.
        """
        return cls()

    def columns(self, schema: Schema) -> dict[str, str]:
        """The name of each column, and the numeric field that a reason should blame for it."""
        raise NotImplementedError

    def advance(self, rows: Rows, kept: Keyed, out: Floats) -> None:
        """Write its columns for these rows into `out`, with NaN where it cannot tell yet.

        A `new` row's slot holds another key's past. Only a row that `joins` may add to its own.
        """
        raise NotImplementedError

    def shortcut(self, row: Rows, kept: Keyed, out: Floats) -> list[Call] | None:
        """As a stage's. The row has a clock only when it is learned."""
        return None

    def for_reasons(self, numbers: Floats, columns: Floats) -> Floats:
        """Its columns in the form that best tells what a field should have been."""
        return columns


def feature_named(name: str) -> type[Feature]:
    if name not in _KINDS:
        raise OutlaneError(f"The model has the feature {name!r}; import its class before loading.")
    return _KINDS[name]


def as_stored(feature: Feature) -> Feature:
    """The feature as it will be when its model is loaded."""
    try:
        return unpack(pack(feature), type(feature))
    except (ValueError, LookupError, AttributeError) as error:
        raise InputError(
            f"The feature {type(feature).__name__} cannot be stored ({error}); give its fields "
            "plain values of their own types, and type its arrays with those of outlane.arrays."
        ) from None
