"""The Python interface."""

import os
import warnings
from collections.abc import Iterator, Sequence
from typing import Any, Literal, Self

import numpy as np
from msgspec.structs import replace

from outlane import model_file
from outlane.arrays import Floats, Ints
from outlane.decision.costs import Costs
from outlane.decision.evidence import Evidence
from outlane.decision.policy import Policy
from outlane.errors import InputError
from outlane.features.feature import Feature
from outlane.fields.choices import Choices
from outlane.fields.reader import Reader, select
from outlane.fields.values import to_text
from outlane.model import Model
from outlane.oneclass.paper.sampler import Sampler
from outlane.options import TrainingOptions
from outlane.progress import Progress, silent
from outlane.stream.job import Job
from outlane.stream.settings import StreamSettings
from outlane.stream.stream import Stream

Path = str | os.PathLike[str]


class Detector:
    """Learns what is normal from ordinary data, and judges new records against it.

        record → cluster → margins → p-value → posterior over states → least-cost action

    Data is a 2-D array, a pandas, polars or Arrow frame, or a list of dicts. A fitted detector
    never changes, and each call starts where training ended. `stream()` holds all that does change,
    and the other calls take its `adapt` and `pace` too.

    >>> rows = np.random.default_rng(0).normal(size=(500, 3))
    >>> detector = Detector(false_alarm_rate=0.001).fit(rows)
    >>> detector.decide([[0.1, -0.3, 0.2], [0.1, 25.0, 0.2]])[1]["action"]
    'alert'

    Parameters
    ----------
    false_alarm_rate
        The share of normal records that may alert. By default 0.001, or what the costs imply.
    costs
        A cost file, or `Costs`. The costs then decide, and a rate given as well caps them.
    key, time, ordered
        With any of these, a record is judged against its own entity's baselines. With a time,
        those follow the stream and its daily and weekly rhythms.
    timezone
        Whose days and weeks those are, such as "Europe/Paris". UTC by default.
    preset
        "paper" trains the published model by Gibbs sampling. A `Sampler` changes its settings.
    contamination
        The share of anomalies hidden in the training data, if it is known.
    ignore, category, number, log, counter
        Columns to treat so, whatever they look like.
    features
        Kinds of `Feature` of your own, to fit beside those that a key or a time brings.
    explode
        A list in each record, whose elements are then the records. Each gets a result.
    date_order
        Whether day or month comes first in dates such as 03/04/2026.
    """

    def __init__(
        self,
        *,
        false_alarm_rate: float | None = None,
        costs: Costs | Path | None = None,
        key: str | None = None,
        time: str | None = None,
        ordered: bool = False,
        timezone: str | None = None,
        preset: Literal["default", "paper"] | Sampler | None = None,
        contamination: float | None = None,
        ignore: Sequence[str] = (),
        category: Sequence[str] = (),
        number: Sequence[str] = (),
        log: Sequence[str] = (),
        counter: Sequence[str] = (),
        features: Sequence[type[Feature]] = (),
        explode: str | None = None,
        date_order: Literal["dmy", "mdy"] | None = None,
        seed: int = 0,
    ) -> None:
        if isinstance(preset, str) and preset not in ("default", "paper"):
            raise InputError(f"There is no preset {preset!r}; use 'paper' or 'default'.")
        if not all(isinstance(kind, type) and issubclass(kind, Feature) for kind in features):
            raise InputError("`features` takes subclasses of outlane.features.feature.Feature.")
        sampler = Sampler() if preset == "paper" else preset
        self._options = TrainingOptions(
            choices=Choices(
                key=key,
                time=time,
                ignore=ignore,
                category=category,
                number=number,
                log=log,
                counter=counter,
                explode=explode,
                date_order=date_order,
            ),
            ordered=bool(ordered),
            timezone=timezone,
            features=tuple(kind.__name__ for kind in features),
            sampler=sampler if isinstance(sampler, Sampler) else None,
            contamination=contamination,
            seed=seed,
            false_alarm_rate=false_alarm_rate,
            costs=costs if isinstance(costs, Costs | None) else Costs.load(costs),
        )
        self._model: Model | None = None
        self._loaded = False
        self.policy = Policy(false_alarm_rate=false_alarm_rate)
        #: The training rows that look anomalous, the worst first.
        self.suspects: Ints = np.empty(0, np.int64)

    def __repr__(self) -> str:
        return f"<Detector {self._model.id if self._model else 'not trained'}>"

    def fit(
        self, frame: Any, labels: Any = None, *, normal: object = None, progress: Progress = silent
    ) -> Self:
        """Train. `labels` is a column's name or a value for each row; most may be empty.

        A loaded detector trains with its model's options and kinds of field, and with its label
        column if the rows have it.
        """
        # Scoring does without these, and starts faster for it.
        from outlane.fields.labels import attach_labels
        from outlane.fields.preparation import training_table
        from outlane.training import train_model

        options, table = self._options, training_table(frame, self._options.choices.explode)
        if self._loaded:
            options = replace(options, choices=options.choices.within(table.header))
            if labels is None and options.choices.label in table.header:
                labels = options.choices.label
            if labels is None and self.model.faults:
                warnings.warn("With no labels, the new model knows no faults.", stacklevel=2)
            if labels is not None and normal is None:
                normal = options.normal
        choices = attach_labels(table, labels, options.choices)
        table = select(table, choices.where)
        options = replace(options, choices=choices, normal=to_text(normal))
        training = train_model(
            table, options, progress, self.model.schema if self._loaded else None
        )
        if odd := training.odd_cells:
            cells = "; ".join(cell.describe(table.source) for cell in odd[:5])
            warnings.warn(
                f"Odd cells taken as missing, {len(odd):,} in all: {cells}.", stacklevel=2
            )
        self.suspects = table.positions[training.suspects]
        return self._serve(training.model)

    def anomaly_score(self, frame: Any, **settings: Any) -> Floats:
        """A finite score for each row. Higher is more anomalous."""
        return np.concatenate([evidence.score for evidence in self._weigh(frame, settings)])

    def p_value(self, frame: Any, **settings: Any) -> Floats:
        """For each row, the share of normal records expected to score at least as high."""
        return np.concatenate([evidence.p_value for evidence in self._weigh(frame, settings)])

    def decide(self, frame: Any, **settings: Any) -> Any:
        """Each row's verdict, as the caller's kind of frame."""
        return self.stream(incidents=False, **settings).step(frame)

    def stream(self, **settings: Any) -> Stream:
        """A stream that carries context, adaptation and incidents from call to call.

        The keywords are those of `StreamSettings`.
        """
        return Job(self.model, self.policy, StreamSettings(**settings)).stream()

    def save(self, path: Path) -> None:
        model_file.save(self.model, path)

    @classmethod
    def load(
        cls, path: Path, *, false_alarm_rate: float | None = None, costs: Costs | Path | None = None
    ) -> Self:
        """Read a model file. A rate or costs given here replace the stored ones."""
        detector, model = cls(false_alarm_rate=false_alarm_rate, costs=costs), model_file.load(path)
        given, stored = detector._options, model.options
        rate = given.false_alarm_rate or stored.false_alarm_rate
        detector._options = replace(
            stored, false_alarm_rate=rate, costs=given.costs or stored.costs
        )
        detector._loaded = True
        return detector._serve(model)

    @property
    def model(self) -> Model:
        if self._model is None:
            raise InputError("This detector is not trained; call fit, or use Detector.load.")
        return self._model

    @property
    def false_alarm_rate(self) -> float:
        """The rate in force: the one asked for, or the one that the costs imply."""
        return self.policy.rate

    def _serve(self, model: Model) -> Self:
        self.policy = model.policy(self._options.false_alarm_rate, self._options.costs)
        self._model = model
        self._reader = Reader(model.schema)
        return self

    def _weigh(self, frame: Any, settings: dict[str, Any]) -> Iterator[Evidence]:
        stream = self.stream(incidents=False, **settings)
        return map(stream.scores, self._reader.read_frame(frame))
