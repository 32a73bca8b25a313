"""`outlane evaluate`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from outlane.errors import InputError
from outlane.stream.settings import StreamSettings
from outlane_connectors.cli.options import (
    DecisionGroup,
    DecisionOptions,
    InputGroup,
    InputOptions,
    StreamGroup,
)
from outlane_connectors.terminal import plain, progress_bar, say


def evaluate(
    model: str,
    data: Annotated[str, Parameter(allow_leading_hyphen=True)],
    *,
    label: str | None = None,
    normal: str | None = None,
    report: Path | None = None,
    decisions: DecisionGroup = DecisionOptions(),
    stream: StreamGroup = StreamSettings(),
    options: InputGroup = InputOptions(),
) -> None:
    """Show what a model would have done with past data, before anyone is paged.

    Parameters
    ----------
    model
        The model to try out, from `outlane train`.
    data
        Past records: files, a glob, - or kafka://HOST:PORT/TOPIC, as for `outlane score`.
    label
        The column that says what each record really was.
    normal
        The label of normal records. By default normal, 0 or false.
    report
        Also write the findings to this HTML file.
    """
    if normal is not None and label is None:
        raise InputError("--normal needs labels; name their column with --label.")
    if report:
        _check_target(report, model, data)

    from outlane_connectors.cli.evaluation_summary import summarise
    from outlane_connectors.cli.replay import Replay
    from outlane_connectors.rates import describe_rate
    from outlane_connectors.report.evaluation import Evaluation
    from outlane_connectors.report.page import render

    replay = Replay(model, decisions, stream, options, [label] if label else [])
    evaluation = Evaluation(replay.model, replay.policy, stream.incidents, label, normal)
    with progress_bar() as progress:
        for verdicts in replay.verdicts(data, progress):
            evaluation.add(verdicts)
    if not evaluation.records:
        replay.finish()
        raise InputError(f"{data} has no records to evaluate; check the input and any --where.")
    evaluation.finish(replay.streams.values())

    notes = [describe_rate(replay.model, replay.policy)]
    if stream.adapts(replay.model.schema.time is not None):
        notes.append("The model adapts as it goes.")
    if replay.intake.rejected:
        notes.append(f"Records that could not be read: {replay.intake.rejected:,}.")
    accuracy = evaluation.truth.accuracy() if evaluation.truth else None
    if report:  # First, since whatever reads the summary may close the pipe early.
        title = "Standard input" if data == "-" else Path(data).name
        _write(report, render(evaluation, accuracy, title, notes))
    print(plain("\n".join([*notes, *summarise(evaluation, accuracy)])))
    replay.finish()


def _check_target(report: Path, *inputs: str) -> None:
    """Refuse before the long work."""
    if report.is_dir() or not report.parent.is_dir():
        raise InputError(f"Cannot write {report}; give --report a file in a folder that exists.")
    if any(report.resolve() == Path(name).resolve() for name in inputs):
        raise InputError(f"{report} is an input; give --report another file.")


def _write(report: Path, page: str) -> None:
    try:
        report.write_text(page, encoding="utf-8", errors="backslashreplace")
    except OSError as error:
        raise InputError(f"Cannot write {report} ({error.strerror}); check the path.") from None
    say(f"Wrote {report}.")
