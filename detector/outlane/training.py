"""From a table of raw rows to a model, and a report of what was found on the way."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from msgspec import structs

from outlane.arrays import Flags, Floats, Ints
from outlane.baselines.fitting import fit_baselines
from outlane.baselines.zones import Zone
from outlane.calibration.cold import fit_cold
from outlane.calibration.curve import calibrate
from outlane.decision.costs import UNKNOWN
from outlane.decision.factor import BayesFactor
from outlane.durations import DEFAULT_PACE, Pace
from outlane.errors import InputError
from outlane.explanation.fitting import fit_explainer
from outlane.faults.fitting import fit_faults
from outlane.faults.lookalikes import label_lookalikes
from outlane.features.feature import as_stored, feature_named
from outlane.features.features import CONTEXT, AddFeatures, Columns, Features
from outlane.fields.advice import advise
from outlane.fields.batch import Batch
from outlane.fields.labels import UNLABELLED, Labels, read_labels
from outlane.fields.names import listing
from outlane.fields.preparation import prepare
from outlane.fields.schema import Schema
from outlane.fields.source import Reject
from outlane.fields.table import Table
from outlane.fields.values import fold
from outlane.model import Model
from outlane.oneclass.distance import fit_distance
from outlane.oneclass.fit.fitting import fit_ensemble
from outlane.oneclass.scoring import Scoring
from outlane.oneclass.training import Trained, Trainer, train
from outlane.options import TrainingOptions
from outlane.pipeline import Placing
from outlane.progress import Progress, silent
from outlane.rows import Rows
from outlane.state.state import State
from outlane.usual import fit_usual

_EXPLAINER_ROWS = 100_000
_WANDERING = 0.5
# Runs are measured among the highest tenth of the scores, and the very highest cluster far less.
_LONGEST_RUN = 4.0


@dataclass(frozen=True)
class Training:
    """Rows are counted in the table that was given, from 0."""

    model: Model
    suspects: Ints  # rows taken as normal that look anomalous, the worst first
    odd_cells: list[Reject]  # cells that could not be read, and were taken as missing
    advice: list[str]
    held_out: Floats  # the p-values of normal rows, each from a model that had not seen it


def train_model(
    table: Table,
    options: TrainingOptions,
    progress: Progress = silent,
    before: Schema | None = None,
) -> Training:
    """The fields of an earlier model's schema, `before`, keep their kinds."""
    if not len(table):
        raise InputError("The data has no rows to train on.")
    Zone.named(options.timezone)  # Refuse a wrong name before the long work.
    choices = options.choices.resolve(table.header)
    labels = _labels(table, choices.label, options)
    options = structs.replace(options, choices=choices, known_faults=None)
    schema, batch, odd_cells = prepare(table, choices, ~labels.faulty, before)
    labels = Labels(labels.classes, labels.index[batch.positions])
    advice = list(advise(schema, batch, labels.faulty, choices.amounts))
    if labels.classes and options.contamination != 0:
        labels, notes = _spread_labels(schema, batch, labels)
        advice += notes
    model, suspects, held_out = _fit(schema, batch, labels, options, progress)
    if model.usual.wander > _WANDERING and not model.context:
        advice.append(
            "Neighbouring rows are alike; if they come in time order, give --time COL or --ordered."
        )
    if options.contamination is None and len(suspects) > model.policy().rate * model.rows:
        share = f"{len(suspects) / model.rows:.2g}"
        advice.append(
            f"A share of {share} of the rows look anomalous. Taken as normal, they use up the "
            "false-alarm rate, and only the worst of their kind will alert. If they are faults, "
            f"give --contamination {share}, or label them."
        )
    return Training(model, suspects, odd_cells, advice, held_out)


def _fit(
    schema: Schema, batch: Batch, labels: Labels, options: TrainingOptions, progress: Progress
) -> tuple[Model, Ints, Floats]:
    """The model, the positions of the rows that it finds suspect, and the held-out p-values."""
    seed, contamination, faulty = options.seed, options.contamination, labels.faulty
    zone = Zone.named(options.timezone) if schema.time else None
    state, sizes = State(schema), np.array(schema.sizes, np.int64)
    interval, pace = _interval(batch) if schema.time else None, Pace.of(DEFAULT_PACE)
    every = Placing(schema, state, len(batch), True, pace if zone else None, interval).run(batch)
    baselines, usual = None, ~faulty
    if options.has_context and schema.numbers:
        baselines, settled = fit_baselines(every, usual, state, zone)
        usual &= settled
    features = _fit_features(schema, every, usual, options)
    AddFeatures(state, columns := Columns(schema, features)).advance(every)

    # From here on the rows are the normal ones.
    rows = every.take(slice(None) if usual.all() else usual)
    trained = _fit_scorer(rows, sizes, options, progress)
    rows.scores, held = trained.scorer.score(rows.values, rows.codes), trained.held_out

    # The later stages learn from the scores that rows get when the scorer has not seen them.
    scores = rows.scores.score
    scores[held] = trained.held_out_scores.score
    cold = fit_cold(trained.score_unseen, rows.values, held, columns) if options.features else None
    distance, alone = None, len(schema.fields) == 1
    if baselines:
        distance = fit_distance(rows.values, rows.swings, columns.field_of, scores[held], alone)
    scoring = Scoring(trained.scorer, columns, cold, distance)
    scoring.amend(rows)
    as_stream = fit_usual(rows, sizes, interval)
    if cold or distance:
        run = min(1 / (1 - as_stream.persistence), _LONGEST_RUN)
        trained = trained.with_scores(scores, calibrate(scores[held], contamination, run))

    faults, factor = None, BayesFactor(ceiling=1 / trained.calibration.lowest_rate)
    if labels.classes:
        scoring.advance(known := every.take(faulty))
        cases = known.values, known.codes, labels.index[faulty], labels.classes, factor, seed
        faults = fit_faults(
            rows.values,
            rows.codes,
            sizes,
            trained,
            *cases,
            ordered=options.has_context,
            contamination=contamination,
            scores=known.scores.score,
        )
    trusted = np.delete(np.arange(len(rows)), trained.suspects)
    trusted = trusted[:: len(trusted) // _EXPLAINER_ROWS + 1]
    examples = columns.for_reasons(rows.values[trusted]), rows.codes[trusted], sizes
    model = Model(
        options=options,
        rows=int(np.sum(~faulty)),
        schema=schema,
        baselines=baselines,
        features=features,
        scorer=trained.scorer,
        cold=cold,
        distance=distance,
        calibration=trained.calibration,
        factor=factor,
        faults=faults,
        explainer=fit_explainer(
            *examples, rows.scores.cluster[trusted], seed, rows.numbers[trusted]
        ),
        usual=as_stream,
    )
    suspects = batch.positions[usual][trained.suspects]
    return model, suspects, trained.calibration.p_value(scores[held])


def _interval(batch: Batch) -> float | None:
    """The mean seconds between rows that are in order, without the ends, where wild times lie."""
    times = np.empty(0) if batch.times is None else batch.times[~np.isnan(batch.times)]
    times = times[len(times) // 10 : len(times) - len(times) // 10]
    return float(np.ptp(times)) / (len(times) - 1) or None if len(times) > 1 else None


def _fit_features(schema: Schema, rows: Rows, normal: Flags, options: TrainingOptions) -> Features:
    kinds = *(CONTEXT if options.has_context else ()), *map(feature_named, options.features)
    return Features(as_stored(each) for kind in kinds if (each := kind.fit(schema, rows, normal)))


def _fit_scorer(rows: Rows, sizes: Ints, options: TrainingOptions, progress: Progress) -> Trained:
    trainer: Trainer = fit_ensemble
    if options.sampler:
        from outlane.oneclass.paper.fitting import fit_pooled  # It loads scikit-learn.

        trainer = partial(fit_pooled, options.sampler)
    return train(
        rows.values,
        rows.codes,
        sizes,
        seed=options.seed,
        ordered=options.has_context,
        contamination=options.contamination,
        trainer=trainer,
        progress=progress,
    )


def _labels(table: Table, label: str | None, options: TrainingOptions) -> Labels:
    if label is None:
        if options.normal is not None:
            raise InputError("--normal needs labels; name their column with --label.")
        return Labels((), np.full(len(table), UNLABELLED))
    labels = read_labels(table.column(label), options.normal)
    if options.normal is None and options.known_faults is not None:
        known = {UNKNOWN, *map(fold, options.known_faults)}
        if new := [name for name in labels.classes if fold(name) not in known]:
            raise InputError(
                f"This model's file does not say whether {listing(new)} is normal; give `normal`, "
                "or train a new Detector."
            )
    return labels


def _spread_labels(schema: Schema, batch: Batch, labels: Labels) -> tuple[Labels, list[str]]:
    numbers, sizes = schema.to_model_units(batch.numbers), np.array(schema.sizes, np.int64)
    index = label_lookalikes(numbers, batch.codes, sizes, labels.index)
    taken = (index != labels.index).sum()
    note = (
        f"Unlabelled rows that are plainly more cases of a labelled fault were taken as such, "
        f"{taken:,} in all; label them normal if they are."
    )
    return Labels(labels.classes, index), [note] if taken else []
