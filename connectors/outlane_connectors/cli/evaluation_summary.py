"""What `outlane evaluate` prints."""

from collections.abc import Iterator

from outlane_connectors.layout import table
from outlane_connectors.report.evaluation import Evaluation
from outlane_connectors.report.truth import Accuracy
from outlane_connectors.report.wording import cause, duration, number, percent, rate
from outlane_connectors.terminal import count

_MOST_LISTED = 5


def summarise(run: Evaluation, accuracy: Accuracy | None) -> Iterator[str]:
    timed = run.timed
    span = f" over {duration(timed.end - timed.start)}" if timed else ""
    yield f"{count(run.records, 'record')}{span}."
    yield f"{count(run.alerts, 'alert')}: {number(run.pace(run.alerts))} {run.period}."
    if run.policy.priced:
        actions = zip(run.policy.actions, run.actions, strict=True)
        yield f"Actions: {', '.join(f'{action} {taken:,}' for action, taken in actions)}."
    if run.episodes:
        opened = run.episodes.opened
        yield f"{count(opened, 'incident')}: {number(run.pace(opened))} {run.period}."
    if accuracy:
        yield from _accuracy(run, accuracy)
    yield from _volumes(run, accuracy)
    if run.alerts:
        yield "\nFields that drive the alerts"
        yield from table((d.field, percent(d.share)) for d in run.drivers(_MOST_LISTED))
        yield "\nThe worst alerts"
        yield from table(
            (alert.id, "".join(map(cause, alert.because[:1]))) for alert in run.worst[:_MOST_LISTED]
        )


def _accuracy(run: Evaluation, accuracy: Accuracy) -> Iterator[str]:
    faults, normal = accuracy.faulty.sum(), accuracy.normal.sum()
    implied = "" if run.policy.priced else ", at the costs that the rate implies"
    silence = f"against {number(accuracy.cost_of_silence)} with no detector{implied}"
    yield "\nAgainst the labels"
    yield from table(
        [
            (
                "Recall",
                percent(accuracy.recall),
                f"{accuracy.caught:,} of {count(faults, 'fault')}",
            ),
            ("Precision", percent(accuracy.precision), ""),
            (
                "False alarms",
                percent(accuracy.false_alarm_rate),
                f"{accuracy.false_alarms:,} of {count(normal, 'normal record')}",
            ),
            ("AUROC", percent(accuracy.auroc), ""),
            ("Average precision", percent(accuracy.average_precision), ""),
            ("Cost", number(accuracy.cost), silence),
        ]
    )
    rows = (
        [
            outcome.label or "no label",
            *map("{:,}".format, outcome.actions),
            percent(outcome.alerted),
        ]
        for outcome in accuracy.outcomes
    )
    yield ""
    yield from table([["label", *run.policy.actions, "alerted"], *rows], right=True)


def _volumes(run: Evaluation, accuracy: Accuracy | None) -> Iterator[str]:
    rows = [["rate", "alerts", run.period, "recall", "false alarms"]] + [
        [rate(v.rate), f"{v.alerts:,}", number(v.pace), percent(v.recall), percent(v.false_alarms)]
        for v in run.volumes(accuracy)
    ]
    yield "\nAlerts at each false-alarm rate"
    yield from table((row if accuracy else row[:3] for row in rows), right=True)
