"""What `outlane train` tells the user."""

import textwrap
from collections.abc import Collection, Iterator

from outlane.fields.names import TIMESTAMP
from outlane.fields.preparation import advise_on_lists
from outlane.fields.sample import TrainingRows
from outlane.fields.schema import Schema
from outlane.training import Training
from outlane_connectors.cli.inputs import Intake
from outlane_connectors.rates import describe_rate
from outlane_connectors.report.wording import percent
from outlane_connectors.terminal import count

_MOST_LISTED = 20


def summarise(training: Training, rows: TrainingRows, intake: Intake) -> Iterator[str]:
    model, kept = training.model, len(rows.table)
    yield f"Trained on {count(model.rows, 'row')} in {count(len(model.scorer.shares), 'cluster')}."
    if kept < intake.read:
        timed = model.schema.time or TIMESTAMP in rows.table.added
        which = ("the latest" if timed else "the last") if model.context else "a uniform sample"
        yield f"Of {intake.read:,} rows read, {kept:,} were kept: {which}."
    if intake.rejected:
        yield f"Left out {count(intake.rejected, 'record')} that could not be read."
    if model.faults:
        faults = count(kept - model.rows, "labelled fault")
        yield f"Learned from {faults}: {', '.join(model.faults.classes)}."

    yield "\nColumns"
    for treatment, names in _treatments(model.schema, rows.table.lists).items():
        yield _wrap(f"{treatment}: {', '.join(names)}")
    if odd := training.odd_cells:
        yield f"\n{count(len(odd), 'odd cell')}, taken as missing"
        yield from _some(
            [f"{rows.describe(c.position)}: {c.detail}" for c in odd[:_MOST_LISTED]], len(odd)
        )
    if len(suspects := training.suspects):
        yield f"\nTraining rows that look anomalous, the worst first: {len(suspects):,}"
        yield from _some([rows.describe(row) for row in suspects[:_MOST_LISTED]], len(suspects))
    if advice := [*advise_on_lists(rows.table, model.schema), *training.advice]:
        yield "\nWorth a look"
        yield from _some(advice[:_MOST_LISTED], len(advice))

    lowest = model.calibration.lowest_rate
    yield f"\nThe lowest false-alarm rate that this sample supports is {lowest:.2g}."
    yield describe_rate(model, policy := model.policy())
    alerts, held_out = int((training.held_out <= policy.rate).sum()), len(training.held_out)
    share, how = percent(alerts / held_out), " without the labels" if model.faults else ""
    yield f"Of {count(held_out, 'held-out row')}, {alerts:,} would alert{how}: {share}."


def _treatments(schema: Schema, lists: Collection[str]) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for number in schema.numbers:
        kind = "lengths of lists" if number.name in lists else "numbers"
        kind = "counters, as rates unless given to --number" if number.counter else kind
        kind += ", on a log scale" if number.log_unit else ""
        groups.setdefault(kind, []).append(number.name)
    for category in schema.categories:
        values = count(len(category.values), "value")
        if category.pools:
            values += f", with {' and '.join(pool.name for pool in category.pools)} pooled"
        kind = (
            "codes, as categories unless given to --number"
            if category.holds_codes
            else "categories"
        )
        groups.setdefault(kind, []).append(f"{category.name} ({values})")
    for name, reason in schema.left_out.items():
        groups.setdefault(f"left out, {reason}", []).append(name)
    return groups


def _some(lines: list[str], total: int) -> Iterator[str]:
    yield from (f"  {line}" for line in lines)
    if total > len(lines):
        yield f"  and {total - len(lines):,} more"


def _wrap(text: str) -> str:
    return textwrap.fill(
        text,
        100,
        initial_indent="  ",
        subsequent_indent="    ",
        break_long_words=False,
        break_on_hyphens=False,
    )
