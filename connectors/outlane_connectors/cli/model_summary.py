"""What `outlane inspect` tells the user."""

from collections.abc import Iterator

from outlane.decision.policy import Policy
from outlane.model import Model
from outlane_connectors.layout import table
from outlane_connectors.rates import describe_rate
from outlane_connectors.report.description import describe_clusters, describe_fields
from outlane_connectors.report.wording import number, percent
from outlane_connectors.terminal import count


def summarise(model: Model) -> Iterator[str]:
    preset = "paper" if model.options.sampler else "default"
    rows, policy, seed = count(model.rows, "row"), model.policy(), model.options.seed
    yield f"Model {model.id}, trained on {rows} with the {preset} preset and seed {seed}."
    yield from _reading(model)

    yield f"\nFields: {len(model.schema.fields):,}"
    yield from table(describe_fields(model))
    if model.schema.left_out:
        yield "\nLeft out"
        yield from table(model.schema.left_out.items())
    yield from _clusters(model)
    yield from _classes(model)
    yield from _costs(policy)

    calibration = model.calibration
    yield "\nCalibration"
    yield f"  P-values come from {count(calibration.rows, 'held-out row')}."
    yield f"  The lowest false-alarm rate that they support is {calibration.lowest_rate:.2g}."
    yield f"  {describe_rate(model, policy)}"


def _reading(model: Model) -> Iterator[str]:
    schema = model.schema
    if model.context:
        past = f"its own {schema.key!r}" if schema.key else "the stream"
        clock = f", timed by {schema.time!r}" if schema.time else ""
        yield f"It judges each record with the recent past of {past}{clock}."
        if schema.time:
            zone = model.options.timezone or "UTC"
            yield f"It adapts by default, and its days and weeks are those of {zone}."
    else:
        yield "It judges each record alone."
    if schema.explode:
        yield f"Its records are the elements of the list {schema.explode!r}."
    for name, value in schema.where.items():
        yield f"It skips records whose {name!r} is not {value!r}."


def _clusters(model: Model) -> Iterator[str]:
    clusters = describe_clusters(model)
    yield f"\nClusters: {len(clusters)}"
    if len(clusters) == 1:
        yield "  All training rows (100%) are of one kind."
        return
    yield "  Each one's share of the training rows, and its median or share against the others'."
    for index, (share, traits) in enumerate(clusters):
        first, *others = traits or ["no one field sets it apart"]
        yield f"  {index:>2}  {percent(share):>6}  {first}"
        yield from (f"{'':14}{trait}" for trait in others)


def _classes(model: Model) -> Iterator[str]:
    yield "\nClasses"
    if model.faults:
        yield f"  Learned from labels: {', '.join(model.faults.classes)}."
        yield "  An anomaly like none of them is of the class unknown."
    else:
        yield "  No fault was labelled, so every alert is of the class unknown."


def _costs(policy: Policy) -> Iterator[str]:
    yield "\nCosts"
    if not policy.priced:
        yield "  None were given: the actions are ignore and alert, split at the false-alarm rate."
        return
    costs = policy.costs
    priors = costs.normal_prior, *costs.priors.values()
    rows = (
        [state, number(prior), *(number(row[state]) for row in costs.actions.values())]
        for state, prior in zip(policy.states, priors, strict=True)
    )
    yield "  Each record gets the action of least expected cost."
    yield from table([["state", "prior", *policy.actions], *rows], right=True)
