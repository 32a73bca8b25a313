"""What a user says about the training columns, in place of what would be inferred."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from outlane.errors import InputError
from outlane.fields.dates import DateOrder
from outlane.fields.names import find_name, match_names


@dataclass(frozen=True, kw_only=True)
class Choices:
    ignore: Sequence[str] = ()
    category: Sequence[str] = ()
    number: Sequence[str] = ()
    log: Sequence[str] = ()
    counter: Sequence[str] = ()
    key: str | None = None
    time: str | None = None
    label: str | None = None
    where: Mapping[str, str] = field(default_factory=dict)
    date_order: DateOrder | None = None
    explode: str | None = None

    def resolve(self, header: Collection[str]) -> "Choices":
        """The same choices with each name spelled as in the header. Refuse any that is absent."""

        def several(names: Sequence[str], option: str) -> list[str]:
            listed = [names] if isinstance(names, str) else names
            return [find_name(str(name), header, option) for name in listed]

        def one(name: str | None, option: str) -> str | None:
            return None if name is None else find_name(str(name), header, option)

        resolved = replace(
            self,
            ignore=several(self.ignore, "--ignore"),
            category=several(self.category, "--category"),
            number=several(self.number, "--number"),
            log=several(self.log, "--log"),
            counter=several(self.counter, "--counter"),
            key=one(self.key, "--key"),
            time=one(self.time, "--time"),
            label=one(self.label, "--label"),
            where={find_name(name, header, "--where"): text for name, text in self.where.items()},
        )
        for name in {*resolved.amounts}.intersection(resolved.category):
            raise InputError(f"{name!r} cannot be both a number and a category; choose one.")
        for name in set(resolved.counter).intersection(resolved.number):
            raise InputError(f"{name!r} cannot be both a plain number and a counter; choose one.")
        if resolved.counter and not resolved.time:
            raise InputError("A counter is judged by its rate, which needs times; give --time COL.")
        return resolved

    @property
    def amounts(self) -> tuple[str, ...]:
        """The columns that are said to be numbers of one kind or another."""
        return *self.number, *self.log, *self.counter

    def within(self, header: Collection[str]) -> "Choices":
        """Without what they say of columns that the header lacks."""
        kinds = "ignore", "category", "number", "log", "counter"
        lists = {kind: getattr(self, kind) for kind in kinds}
        kept: dict[str, Any] = {k: [*match_names(header, v).values()] for k, v in lists.items()}
        return replace(self, **kept)

    def roles(self) -> dict[str, str]:
        """The columns that these choices keep out of the model, each with the reason."""
        roles: dict[str | None, str] = dict.fromkeys(self.where, "used by --where")
        roles |= dict.fromkeys(self.ignore, "ignored as asked")
        roles |= {self.key: "the key", self.time: "the time", self.label: "the label"}
        if self.key in self.category:
            del roles[self.key]
        return {name: role for name, role in roles.items() if name is not None}
