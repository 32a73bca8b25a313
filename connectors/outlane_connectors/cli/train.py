"""`outlane train`."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from outlane.errors import InputError
from outlane_connectors.cli.options import (
    DecisionGroup,
    DecisionOptions,
    Flag,
    InputGroup,
    InputOptions,
    Several,
    section,
)
from outlane_connectors.terminal import plain, progress_bar


@dataclass(frozen=True, kw_only=True)
class ColumnOptions:
    """What the columns are.

    Parameters
    ----------
    label
        The column that names known faults. Rows with no label count as ordinary.
    normal
        The label of normal rows.
    ignore
        A column to leave out. May be repeated, as may the next four.
    category
        A column to read as categories, such as status codes.
    number
        A column to read as numbers, though it looks like an ID or a counter.
    log
        A column of numbers to compare by ratio, on a logarithmic scale.
    counter
        A running total, to be judged by its rate. It needs --time.
    key
        The column, @key or @file that names a record's entity. Each has its own baselines.
    time
        The column, or @timestamp, that gives a record's time. The model then adapts.
    timezone
        Whose days and weeks the rhythms follow, such as Europe/Paris. UTC unless given.
    ordered
        The records come in order, though they have no time.
    """

    label: str | None = None
    normal: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None
    ignore: Several = ()
    category: Several = ()
    number: Several = ()
    log: Several = ()
    counter: Several = ()
    key: str | None = None
    time: str | None = None
    timezone: str | None = None
    ordered: Flag = False


def train(
    data: Annotated[str, Parameter(allow_leading_hyphen=True)],
    *,
    output: Annotated[Path, Parameter(alias="-o")],
    preset: Literal["default", "paper"] = "default",
    selection: bool = True,
    contamination: float | None = None,
    seed: int = 0,
    columns: Annotated[ColumnOptions, section("Columns")] = ColumnOptions(),
    decisions: DecisionGroup = DecisionOptions(),
    options: InputGroup = InputOptions(),
) -> None:
    """Learn what is normal from a file or a topic's history.

    Parameters
    ----------
    data
        CSV, TSV, JSON Lines or Parquet (gzip and globs too), - or kafka://HOST:PORT/TOPIC.
    output
        Where to write the model.
    preset
        `paper` is the published model and its Gibbs sampler, which takes minutes.
    selection
        With the paper preset, select landmarks. Without selection it is the paper's En-MMOCC.
    contamination
        The share of anomalies hidden in the data, if it is known.
    seed
        The same data and seed give the same model.
    """
    if not output.parent.is_dir() or output.is_dir():
        raise InputError(f"Cannot write {output}; give --output a file in a folder that exists.")
    if output.resolve() == Path(data).resolve():
        raise InputError(f"{output} is the training data; give --output another name.")
    if not selection and preset != "paper":
        raise InputError("--no-selection applies only with --preset paper.")

    from msgspec import structs

    from outlane import model_file
    from outlane.fields.choices import Choices
    from outlane.oneclass.paper.sampler import Sampler
    from outlane.options import TrainingOptions
    from outlane.training import train_model
    from outlane_connectors.cli.training_data import read_training_rows
    from outlane_connectors.cli.training_summary import summarise

    named = {name: value for name, value in vars(columns).items() if hasattr(Choices, name)}
    wanted = TrainingOptions(
        choices=Choices(
            **named,
            where=options.records.conditions,
            date_order=options.records.date_order,
            explode=options.formats.explode,
        ),
        normal=columns.normal,
        ordered=columns.ordered,
        timezone=columns.timezone,
        sampler=Sampler(selection=selection) if preset == "paper" else None,
        contamination=contamination,
        false_alarm_rate=decisions.false_alarm_rate,
        costs=decisions.load_costs(),
        seed=seed,
    )
    with progress_bar() as progress:
        rows, intake = read_training_rows(data, options, wanted, progress)
        choices = replace(wanted.choices, date_order=rows.date_order)
        training = train_model(rows.table, structs.replace(wanted, choices=choices), progress)
    model_file.save(training.model, output)
    print(plain("\n".join(summarise(training, rows, intake))))
    print(f"Saved model {training.model.id} to {output}.")
