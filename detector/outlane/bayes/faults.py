"""What a few labelled faults add to a one-class model: a keener score, and a name for an alert."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from outlane.arrays import Codes, Floats, Ints, check_shapes
from outlane.bayes.costs import NORMAL, UNKNOWN
from outlane.bayes.evidence import EPSILON, Evidence
from outlane.bayes.forest import Forest, fit_forest
from outlane.bayes.labelled import Labelled
from outlane.bayes.naming import Naming, fit_naming
from outlane.calibration import Calibration, calibrate
from outlane.errors import InputError
from outlane.oneclass.scaling import Scaling, fit_scaling
from outlane.oneclass.scores import Scores
from outlane.oneclass.training import Trained
from outlane.stored import Stored

_FOLDS = 5
_MOST_NORMAL_ROWS = 8000
_MOST_FAULT_ROWS = 4000
_BANDS = 1024
# How much the one-class surprise, −log p, counts beside the forest's log-odds.
_SURPRISE_WEIGHT = 0.5
# The search for unknown anomalies gets this many times the false alarms of the search for known
# faults, at rates well below _UNKNOWN_RATE. Above it, the known faults take over.
_UNKNOWN_ODDS = 3.0
_UNKNOWN_RATE = 0.05


class Faults(Stored, frozen=True):
    """Two searches that share one false-alarm rate.

    One looks for the labelled faults, with a forest's log-odds added to the one-class surprise.
    The other is the one-class p-value alone, so that a fault unlike any label is still caught. The
    score is the greater of their surprises, calibrated on rows that neither was fitted to.
    """

    classes: tuple[str, ...]
    forest: Forest
    known: Calibration  # of the search for labelled faults
    calibration: Calibration  # of the score
    epsilon: float  # the p-values of anomalies follow Beta(ε, 1)
    naming: Naming | None  # None if the only label is "unknown"
    mix: Floats  # the shares of unknown and of each class that `naming` assumes
    bands: Floats  # edges from p = 0 to 1
    band_ratios: Floats  # the class ratios of one normal row in each band

    def __post_init__(self) -> None:
        lengths = check_shapes(
            mix=(self.mix, "s"), bands=(self.bands[1:], "b"), ratios=(self.band_ratios, "bs")
        )
        named = len(self.naming.coded.bias) if self.naming else 0
        if not len(self.classes) == named == lengths["s"] - 1 or not 0 < self.epsilon < 1:
            raise ValueError("the faults do not match their classes")
        if not (self.mix > 0).all() or (self.naming and self.naming.reads != self.reads):
            raise ValueError("the faults' parts do not fit each other")

    @property
    def reads(self) -> tuple[int, tuple[int, ...]]:
        """The number of numeric columns, and the size of each category."""
        return len(self.forest.centre), tuple(self.forest.sizes.tolist())

    def weigh(self, numbers: Floats, codes: Codes, scores: Scores, p_value: Floats) -> Evidence:
        """Add the labels' evidence to the one-class `p_value`."""
        lean = _lean(self.forest.log_odds(numbers, codes), p_value)
        score = _score(self.known.p_value(lean), p_value)
        ratios = partial(_log_ratios, self.naming, self.mix, numbers, codes)
        return Evidence(score, self.calibration.p_value(score), ratios)


def fit_faults(
    numbers: Floats,
    codes: Codes,
    sizes: Ints,
    trained: Trained,
    fault_numbers: Floats,
    fault_codes: Codes,
    labels: Ints,
    classes: Sequence[str],
    seed: int,
    ordered: bool = False,
    contamination: float | None = None,
) -> Faults:
    """`trained` is the one-class model of the normal rows, which come first."""
    rng = np.random.default_rng(seed)
    normal = Labelled(numbers, codes, sizes, np.zeros(len(codes), np.int64), 1)
    faults = Labelled(fault_numbers, fault_codes, sizes, labels, len(classes))
    names, named = _named(faults, classes)
    usual = np.delete(np.arange(len(codes)), trained.suspects)
    usual = rng.permutation(usual)[:_MOST_NORMAL_ROWS]
    scaling = fit_scaling(numbers[usual])
    faults = _evened(faults, rng)

    # Neighbours in time are alike, so ordered rows are left out in blocks.
    places = np.arange(len(codes)) if ordered else rng.permutation(len(codes))
    folds = places * _FOLDS // len(codes)
    held = trained.held_out
    held_odds, fault_odds = np.empty(len(held)), np.empty(len(faults.labels))
    fault_folds = np.arange(len(faults.labels)) % _FOLDS
    for fold in range(_FOLDS):
        spared = (fault_folds == fold) & (len(fault_folds) >= _FOLDS)
        forest = _grow(normal.take(usual[folds[usual] != fold]), faults.take(~spared), scaling, rng)
        rows = folds[held] == fold
        held_odds[rows] = forest.log_odds(numbers[held[rows]], codes[held[rows]])
        rows = fault_folds == fold
        fault_odds[rows] = forest.log_odds(faults.numbers[rows], faults.codes[rows])

    held_p = trained.calibration.p_value(trained.held_out_scores.score)
    known = calibrate(_lean(held_odds, held_p), contamination)
    held_scores = _score(known.p_value(_lean(held_odds, held_p)), held_p)
    calibration = calibrate(held_scores, contamination)
    fault_p = trained.calibration.p_value(trained.scorer.score(faults.numbers, faults.codes).score)
    fault_scores = _score(known.p_value(_lean(fault_odds, fault_p)), fault_p)

    naming = fit_naming(named, normal.take(usual), scaling, rng) if names else None
    mix = np.append(len(named.labels) or 1, named.counts()) / (2 * len(named.labels) or 1)
    bands, picks = _bands(calibration.p_value(held_scores))
    return Faults(
        names,
        _grow(normal.take(usual), faults, scaling, rng),
        known,
        calibration,
        _epsilon(calibration.p_value(fault_scores), calibration.lowest_rate),
        naming,
        mix,
        bands,
        np.exp(_log_ratios(naming, mix, numbers, codes, held[picks])),
    )


def _lean(log_odds: Floats, p_value: Floats) -> Floats:
    return log_odds - _SURPRISE_WEIGHT * np.log(p_value)


def _score(known_p: Floats, p_value: Floats) -> Floats:
    unknown_p = p_value * (1 + (p_value / _UNKNOWN_RATE) ** 2) / _UNKNOWN_ODDS
    return -np.log(np.minimum(known_p, unknown_p))


def _log_ratios(
    naming: Naming | None, mix: Floats, numbers: Floats, codes: Codes, rows: Ints
) -> Floats:
    if naming is None:
        return np.zeros((len(rows), 1))
    return naming.log_posterior(numbers[rows], codes[rows]) - np.log(mix)


def _named(faults: Labelled, classes: Sequence[str]) -> tuple[tuple[str, ...], Labelled]:
    """The classes and their rows. Rows labelled "unknown" help detection, but name nothing."""
    if NORMAL in map(str.casefold, classes):
        raise InputError(
            "A fault cannot be labelled 'normal'; give --normal normal, or relabel those rows."
        )
    kept = [label for label, name in enumerate(classes) if name.casefold() != UNKNOWN]
    rows = faults.take(np.isin(faults.labels, kept))
    rows = rows._replace(labels=np.searchsorted(kept, rows.labels), classes=len(kept))
    return tuple(classes[label] for label in kept), rows


def _evened(faults: Labelled, rng: np.random.Generator) -> Labelled:
    """A bounded sample, class by class, in which common classes cannot crowd out rare ones."""
    most = _MOST_FAULT_ROWS // faults.classes
    members = (np.flatnonzero(faults.labels == label) for label in range(faults.classes))
    return faults.take(np.concatenate([rng.permutation(rows)[:most] for rows in members]))


def _grow(normal: Labelled, faults: Labelled, scaling: Scaling, rng: np.random.Generator) -> Forest:
    labels = np.repeat([0, 1], [len(normal.labels), len(faults.labels)])
    rows = normal.then(faults)._replace(labels=labels, classes=2)
    return fit_forest(rows, scaling, int(rng.integers(2**31)))


def _epsilon(p_values: Floats, lowest: float) -> float:
    """Halfway between what unknown anomalies are assumed to have, and what the faults have.

    Under Beta(ε, 1), −log p is exponential with rate ε. Extrapolated p-values count only as
    lying below `lowest`, and one made-up fault holds the estimate near the assumption.
    """
    surprise = -np.log(np.maximum(p_values, lowest)).sum()
    fitted = ((p_values > lowest).sum() + 1) / (surprise + 1 / EPSILON)
    return float(EPSILON + min(fitted, 1)) / 2


def _bands(p_values: Floats) -> tuple[Floats, Ints]:
    """Bands of p, narrowest where alerts are, and the row nearest the top of each."""
    tops = (np.arange(1, _BANDS + 1) / _BANDS) ** 2
    order = np.argsort(p_values, kind="stable")
    picks = order[np.searchsorted(p_values[order], tops).clip(max=len(order) - 1)]
    return np.append(0, tops), picks
