"""Learns from labelled faults. All that is calibrated comes from rows left out, fold by fold."""

from collections.abc import Iterator, Sequence

import numpy as np
from msgspec.structs import replace
from threadpoolctl import threadpool_limits

from outlane.arrays import Codes, Flags, Floats, Ints
from outlane.bayes.labelled import Labelled
from outlane.decision.costs import NORMAL, UNKNOWN
from outlane.decision.evidence import BANDS
from outlane.decision.factor import BayesFactor
from outlane.errors import InputError
from outlane.faults.faults import Faults, Findings
from outlane.faults.forest import Forest
from outlane.faults.growing import grow_forest
from outlane.faults.joint_score import fit_joint_score
from outlane.faults.naming import Naming, fit_naming, fit_weights
from outlane.faults.odds import Seen, fit_odds
from outlane.oneclass.training import Trained
from outlane.scaling import fit_scaling
from outlane.taming import fit_taming

_FOLDS = 5
# At these sizes the labels add about 25 seconds for 40 fields.
_MOST_NORMAL_ROWS, _MOST_FAULT_ROWS = 30_000, 15_000
_NAMED_BELOW = 0.01  # Names are fitted to faults with a smaller p-value, since few others alert.


def fit_faults(
    numbers: Floats,
    codes: Codes,
    sizes: Ints,
    trained: Trained,
    fault_numbers: Floats,
    fault_codes: Codes,
    labels: Ints,
    classes: Sequence[str],
    factor: BayesFactor,
    seed: int,
    ordered: bool = False,
    contamination: float | None = None,
    scores: Floats | None = None,
) -> Faults:
    """`trained` is the one-class model of the normal rows, which come first.

    `scores` are those of the faults, where later stages change what it gives them.
    """
    rng = np.random.default_rng(seed)
    normal = Labelled(numbers, codes, sizes, np.zeros(len(codes), np.int64), 1)
    faults = Labelled(fault_numbers, fault_codes, sizes, labels, len(classes))
    faults = faults.take(sample := _evened(faults, rng))
    kept = _named_classes(classes)
    named = np.isin(faults.labels, kept)
    folds, fault_folds = (_deal(rows, ordered, rng) for rows in (normal, faults))
    # Odd normal rows teach the trees the most, so they stay unless anomalies are said to hide.
    trusted = np.delete(np.arange(len(codes)), trained.suspects if contamination else [])
    trusted = rng.permutation(trusted)[:_MOST_NORMAL_ROWS]
    usual, held = normal.take(trusted), normal.take(trained.held_out)
    one_class, held_scores = trained.calibration, trained.held_out_scores.score
    fault_scores = trained.scorer.score(*faults[:2]).score if scores is None else scores[sample]

    with threadpool_limits(1):  # The result must not depend on the number of threads.
        forest, *stand_ins = _forests(usual, folds[trusted], faults, fault_folds, rng)
        held_odds = _out_of_fold(stand_ins, held, folds[trained.held_out])
        fault_odds = _out_of_fold(stand_ins, faults, fault_folds)
        held_seen = held_odds, one_class.p_value(held_scores)
        fault_seen = fault_odds, one_class.p_value(fault_scores)
        joint = fit_joint_score(held_seen, fault_seen, contamination)

        naming, held_unlike, fault_unlike = None, np.zeros(len(held_odds)), np.zeros(len(named))
        examples = _renumbered(faults.take(named))
        if kept:
            fault_p = joint.calibration.p_value(joint.score(fault_odds, fault_scores, one_class))
            alerts = fault_p[named] <= _NAMED_BELOW
            naming, fault_unlike[named] = _naming(examples, fault_folds[named], alerts, usual, rng)
            held_unlike = naming.unlike(held.numbers, held.codes)
        odds = fit_odds(
            Seen(joint.known_score(*held_seen), held_unlike),
            Seen(joint.known_score(*fault_seen), fault_unlike),
            unnamed=not named.all(),
            gross=float(np.mean(fault_seen[1] < one_class.lowest_rate)),
        )

    mix = np.append(len(examples.labels) or 1, examples.counts())
    names, blank = tuple(classes[label] for label in kept), np.ones((len(BANDS) - 1, len(mix)))
    found = Faults(names, forest, joint, odds, naming, mix / mix.sum(), blank)
    findings = Findings(found, held.numbers, held.codes, held_odds, held_scores, one_class)
    held_p = joint.calibration.p_value(joint.score(held_odds, held_scores, one_class))
    return replace(found, band_ratios=_band_ratios(findings, held_p, factor))


def _named_classes(classes: Sequence[str]) -> list[int]:
    """Rows labelled "unknown" help detection, but name nothing."""
    if NORMAL in map(str.casefold, classes):
        raise InputError(
            "A fault cannot be labelled 'normal'; give --normal normal, or relabel those rows."
        )
    return [label for label, name in enumerate(classes) if name.casefold() != UNKNOWN]


def _renumbered(rows: Labelled) -> Labelled:
    """Without the classes that have no row."""
    present, labels = np.unique(rows.labels, return_inverse=True)
    return rows._replace(labels=labels, classes=len(present))


def _places(rows: Labelled, order: Ints) -> Ints:
    """Each row's place among those of its class, when all are taken in this order."""
    by_class, counts = order[np.argsort(rows.labels[order], kind="stable")], rows.counts()
    return np.argsort(by_class) - (np.cumsum(counts) - counts)[rows.labels]


def _evened(faults: Labelled, rng: np.random.Generator) -> Ints:
    """A bounded sample, in the rows' order. The commonest classes give way first."""
    places = _places(faults, rng.permutation(len(faults.labels)))
    return np.sort(np.argsort(places, kind="stable")[:_MOST_FAULT_ROWS])


def _deal(rows: Labelled, ordered: bool, rng: np.random.Generator) -> Ints:
    """Each class is spread over the folds: in blocks if ordered, since neighbours are alike."""
    order = np.arange(len(rows.labels)) if ordered else rng.permutation(len(rows.labels))
    return (_places(rows, order) * _FOLDS // rows.counts()[rows.labels] + rows.labels) % _FOLDS


def _without(rows: Labelled, left_out: Flags) -> Labelled:
    """A lone fault has to stand in for itself."""
    return rows if left_out.all() else rows.take(~left_out)


def _forests(
    normal: Labelled, folds: Ints, faults: Labelled, fault_folds: Ints, rng: np.random.Generator
) -> Iterator[Forest]:
    """The forest of all the rows, and then one without each fold."""
    taming, seeds = fit_taming(normal.numbers), rng.integers(2**31, size=_FOLDS + 1).tolist()
    yield (final := grow_forest(normal, faults, taming, seeds.pop()))
    for fold, seed in enumerate(seeds):
        seen = _without(normal, folds == fold)
        forest = grow_forest(seen, _without(faults, fault_folds == fold), taming, seed)
        # Chance sets each forest's level apart. Rows that both were fitted to measure by how much.
        levels = [np.median(each.log_odds(seen.numbers, seen.codes)) for each in (final, forest)]
        yield forest.raised(levels[0] - levels[1])


def _out_of_fold(stand_ins: Sequence[Forest], rows: Labelled, folds: Ints) -> Floats:
    log_odds = np.empty(len(folds))
    for fold, forest in enumerate(stand_ins):
        unseen = folds == fold
        log_odds[unseen] = forest.log_odds(rows.numbers[unseen], rows.codes[unseen])
    return log_odds


def _naming(
    faults: Labelled, folds: Ints, alerts: Flags, normal: Labelled, rng: np.random.Generator
) -> tuple[Naming, Floats]:
    """Also how unlike all the other faults each one is."""
    scaling = fit_scaling(normal.numbers)
    naming, unlike, trials = fit_naming(faults, normal, scaling, rng), np.empty(len(folds)), []
    for fold in np.unique(folds):
        unseen, taught = folds == fold, _without(faults, folds == fold)
        stand_in = fit_naming(_renumbered(taught), normal, scaling, rng)
        unlike[unseen] = stand_in.unlike(faults.numbers[unseen], faults.codes[unseen])
        present = np.unique(taught.labels)
        tried = faults.take(unseen & alerts & np.isin(faults.labels, present))
        clues = stand_in.clues(tried.numbers, tried.codes)
        trials.append((clues, np.searchsorted(present, tried.labels)))
    return replace(naming, weights=fit_weights(trials, naming.weights)), unlike


def _band_ratios(findings: Findings, p_values: Floats, factor: BayesFactor) -> Floats:
    """For a held-out row in each band, each state's Bayes factor over that of its p-value."""
    order = np.argsort(p_values, kind="stable")
    rows = order[np.searchsorted(p_values[order], BANDS[1:]).clip(max=len(order) - 1)]
    factors, ratios = findings.log_factors(rows, p_values[rows], factor), findings.log_ratios(rows)
    ratios[:, :1] += factors[:, :1]
    ratios[:, 1:] += factors[:, 1:]
    return np.exp(ratios - factor.log_at(p_values[rows])[:, None])
