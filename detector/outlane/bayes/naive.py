"""Naive Bayes, for many groups of classes at once."""

from functools import cached_property
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
from msgspec.structs import replace

from outlane.arrays import MISSING, Codes, Flags, Floats, Ints, Singles, check_shapes
from outlane.bayes.labelled import Labelled
from outlane.compiled import kernel
from outlane.oneclass.distances import add_lookups, table_starts
from outlane.oneclass.scaling import Scaling, fit_scaling
from outlane.stored import Stored

Continuous: TypeAlias = Literal["discretised", "gaussian"]

_MOST_BINS = 32
_QUANTILE_ROWS = 2048
# A group may spread each row over the neighbouring bins, by one of these widths.
_WIDTHS = (1.0, 2.5, 6.0)
_FIELDS_AT_ONCE = 64  # Few enough to stay in the processor's cache.
# Each group also gets this many made-up rows, which follow the shares of all rows.
_PRIOR_ROWS = 2.0
_LEAST_VARIANCE = 1e-6


class NaiveBayes(Stored, frozen=True):
    """A sum of one term for each field, for each of several outputs.

        output(x) = bias + Σ_categories table[value] + Σ_numbers table[bin], or a + b z + c z²

    As fitted, an output is log P(group) + log P(x | group). A missing or unseen value adds nothing.
    """

    bias: Floats
    table: Singles  # (cells, outputs): the numbers' bins, then the categories, as `table_starts`
    sizes: Ints
    edges: Floats  # (numbers, bins − 1), or no rows if the numbers are Gaussian
    scaling: Scaling
    quadratics: Floats  # (numbers, 3, outputs), or no rows if the numbers are discretised

    def __post_init__(self) -> None:
        lengths = check_shapes(
            bias=(self.bias, "o"),
            table=(self.table, "to"),
            sizes=(self.sizes, "m"),
            edges=(self.edges, "be"),
            gain=(self.scaling.gain, "g"),
            quadratics=(self.quadratics, "gqo"),
        )
        cells = lengths["b"] * (lengths["e"] + 3) + (self.sizes + 2).sum()
        if lengths["t"] != cells or lengths["q"] != 3 or (self.sizes < 0).any():
            raise ValueError("the naive Bayes table does not match its fields")

    def outputs(self, numbers: Floats, codes: Codes) -> Floats:
        if codes.shape[1] != len(self.sizes) or numbers.shape[1] < len(self.edges):
            raise ValueError("the rows do not have this classifier's fields")
        cells = _cells(numbers, codes, self.edges)
        outputs = _sum_lookups(cells, self._starts, self.table) + self.bias
        if len(self.quadratics):
            _add_quadratics(self.scaling.apply(numbers), self.quadratics, outputs)
        return outputs

    def mixed(self, weights: Floats, bias: Floats | float = 0.0) -> "NaiveBayes":
        """The model whose outputs are `outputs @ weights + bias`, at no more cost a row."""
        return replace(
            self,
            bias=self.bias @ weights + bias,
            table=(self.table @ weights).astype(np.float32),
            quadratics=self.quadratics @ weights,
        )

    @cached_property
    def _starts(self) -> Ints:
        return table_starts(_cell_sizes(self.edges, self.sizes))


class Fitted(NamedTuple):
    model: NaiveBayes
    without_own_row: NaiveBayes  # for a training row and a group that counted it


def fit_naive(rows: Labelled, groups: Flags, continuous: Continuous = "discretised") -> Fitted:
    """`groups` (classes, groups) says which classes each group takes in."""
    members = groups.astype(float)
    sample = rows.sample(_QUANTILE_ROWS).numbers
    if continuous == "gaussian":
        edges, scaling = np.empty((0, 0)), fit_scaling(sample)
    else:
        edges, scaling = _quantile_edges(sample), Scaling(np.empty(0), np.empty(0))
    tables = _fit_tables(rows, edges, members)
    quadratics = _fit_quadratics(rows, scaling, members)
    bias = np.log(np.maximum(rows.counts() @ members, 0.5) / len(rows.labels))
    return Fitted(*(NaiveBayes(bias, t, rows.sizes, edges, scaling, quadratics) for t in tables))


def _quantile_edges(numbers: Floats) -> Floats:
    bins = min(_MOST_BINS, max(2, len(numbers) // 4))
    ordered = np.sort(numbers.T.copy(), axis=1)  # NaN goes last.
    present = (ordered == ordered).sum(axis=1, keepdims=True)
    edges = np.take_along_axis(ordered, (present * np.arange(1, bins) - 1) // bins, axis=1)
    # A value that fills several bins gets one to itself, apart from any rare values below it.
    tied = np.zeros(edges.shape, bool)
    tied[:, :-1] = edges[:, :-1] == edges[:, 1:]
    return np.where(tied, np.nextafter(edges, -np.inf), edges)


def _cell_sizes(edges: Floats, sizes: Ints) -> Ints:
    return np.concatenate([np.full(len(edges), edges.shape[1] + 1), sizes])


def _fit_tables(rows: Labelled, edges: Floats, members: Floats) -> Singles:
    """log P(cell | group), and the same with one row of that cell left out: (2, cells, groups)."""
    sizes = _cell_sizes(edges, rows.sizes)
    starts = table_starts(sizes)
    counts = np.zeros(((sizes + 2).sum(), rows.classes))
    _count(_cells(rows.numbers, rows.codes, edges), starts, rows.labels, counts)
    grouped, seen = (counts @ members).astype(np.float32), counts.sum(axis=1).astype(np.float32)
    tables = np.zeros((2, *grouped.shape), np.float32)
    for first in range(0, len(edges), _FIELDS_AT_ONCE):
        cells = starts[: len(edges)][first : first + _FIELDS_AT_ONCE] + np.arange(sizes[0])[:, None]
        tables[:, cells] = _log_shares(grouped[cells], seen[cells], ordered=True)
    for size in np.unique(rows.sizes):
        cells = starts[len(edges) :][rows.sizes == size] + np.arange(size)[:, None]
        tables[:, cells] = _log_shares(grouped[cells], seen[cells], ordered=False)
    return tables


def _log_shares(counts: Singles, seen: Singles, ordered: bool) -> Singles:
    """From `counts` (cells, fields, groups), and `seen` (cells, fields) for all rows together."""
    shares = ((seen + 0.1) / (seen + 0.1).sum(axis=0))[..., None]
    total = counts.sum(axis=0)
    counts, own = _smoothed(counts, shares) if ordered else (counts, np.ones_like(shares))
    prior = _PRIOR_ROWS * shares
    counted = (counts + prior) / (total + _PRIOR_ROWS)
    left_out = (np.maximum(counts - own, 0) + prior) / (np.maximum(total - 1, 0) + _PRIOR_ROWS)
    return np.log([counted, left_out])


def _smoothed(counts: Singles, shares: Singles) -> tuple[Singles, Singles]:
    """Spread each row over nearby bins, and say how much of it stays in its own.

    Each field and group takes the width under which its own rows, left out, are likeliest.
    """
    bins = np.arange(len(counts), dtype=np.float32)
    best, kept = counts, np.ones_like(counts)
    likeliest = _left_out_likelihood(counts, counts - 1, shares)
    for width in _WIDTHS:
        near = np.exp(-0.5 * np.minimum(np.abs(bins[:, None] - bins) / width, 9) ** 2)
        reach = (near @ shares[..., 0])[..., None]
        spread = (near @ (counts / reach).reshape(len(bins), -1)).reshape(counts.shape) * shares
        likelihood = _left_out_likelihood(counts, spread - shares / reach, shares)
        better = likelihood > likeliest
        best, kept = np.where(better, spread, best), np.where(better, shares / reach, kept)
        likeliest = np.maximum(likelihood, likeliest)
    return best, kept


def _left_out_likelihood(counts: Singles, others: Singles, shares: Singles) -> Singles:
    return (counts * np.log(np.maximum(others, 0) + _PRIOR_ROWS * shares)).sum(axis=0)


def _fit_quadratics(rows: Labelled, scaling: Scaling, members: Floats) -> Floats:
    """The coefficients of 1, z and z² in each group's Gaussian log-density."""
    sums = np.zeros((3, len(scaling.gain), rows.classes))
    if len(scaling.gain):
        _sum_powers(scaling.apply(rows.numbers), rows.labels, sums)
    count, total, squares = sums @ members
    mean = total / np.maximum(count, 1)
    # One made-up row, as far from its mean as rows are from their classes', widens a tiny group.
    within = (sums[2] - sums[1] ** 2 / np.maximum(sums[0], 1)).sum(axis=1, keepdims=True)
    within /= np.maximum(sums[0].sum(axis=1, keepdims=True), 1)
    variance = np.maximum((squares - total * mean + within) / (count + 1), _LEAST_VARIANCE)
    constant = -0.5 * (mean**2 / variance + np.log(2 * np.pi * variance))
    varies = (within > 0) | (mean != mean[:, :1]).any(axis=1, keepdims=True)
    return np.stack([constant, mean / variance, -0.5 / variance], axis=1) * varies[:, None]


@kernel
def _cells(numbers: Floats, codes: Codes, edges: Floats) -> Codes:
    cells = np.empty((len(codes), len(edges) + codes.shape[1]), np.int32)
    for i in range(len(cells)):
        for j in range(len(edges)):
            value, below = numbers[i, j], 0
            for k in range(edges.shape[1]):
                below += edges[j, k] < value
            cells[i, j] = below if value == value else MISSING
        for j in range(codes.shape[1]):
            cells[i, len(edges) + j] = codes[i, j]
    return cells


@kernel
def _sum_lookups(cells: Codes, starts: Ints, table: Singles) -> Singles:
    sums = np.zeros((len(cells), table.shape[1]), np.float32)
    for i in range(len(cells)):
        add_lookups(cells[i], starts, table, sums[i])
    return sums


@kernel
def _count(cells: Codes, starts: Ints, labels: Ints, counts: Floats) -> None:
    for i in range(len(cells)):
        for j in range(len(starts)):
            counts[starts[j] + cells[i, j], labels[i]] += 1


@kernel
def _add_quadratics(scores: Singles, quadratics: Floats, outputs: Floats) -> None:
    for i in range(len(scores)):
        for j in range(len(quadratics)):
            z, terms = scores[i, j], quadratics[j]
            if z == z:
                for k in range(outputs.shape[1]):
                    outputs[i, k] += terms[0, k] + z * (terms[1, k] + z * terms[2, k])


@kernel
def _sum_powers(scores: Singles, labels: Ints, sums: Floats) -> None:
    for i in range(len(scores)):
        for j in range(scores.shape[1]):
            z = np.float64(scores[i, j])
            if z == z:
                sums[0, j, labels[i]] += 1
                sums[1, j, labels[i]] += z
                sums[2, j, labels[i]] += z * z
