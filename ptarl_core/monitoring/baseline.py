"""What a report needs of a model, so that it needs no model."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from ptarl_core.base.record import Record
from ptarl_core.config.problem import Costs
from ptarl_core.insight.shifts import WatchedColumn, watched
from ptarl_core.model.file import Model
from ptarl_core.model.links import from_link
from ptarl_core.model.manifest import Scores
from ptarl_core.model.predictor import Predictor
from ptarl_core.model.reference import ColumnReference
from ptarl_core.preprocessing.target import Target
from ptarl_core.tables.cells.text import as_text
from ptarl_core.tables.schema import Cell, Column
from ptarl_core.tables.table import Floats, Indices

FARTHEST = 1e6
"""In `scale`s. No true value lies farther out."""

TALLY_VERSION = 2
"""Raised when a row comes to add something else to a tally. Stored ones are then counted anew."""


class PrototypeBaseline(Record):
    """Of the validation rows in its segment."""

    name: str
    n_rows: int
    mean_height: float


class Baseline(Record):
    target: Target
    positive: int
    costs: Costs | None
    is_calibrated: bool
    """Whether `chances` can be trusted."""
    label_column: Column
    features: list[Column]
    columns: list[WatchedColumn]
    """They count no rows if the model's file has no summary."""
    prototypes: list[PrototypeBaseline] | None = None
    centre: float = 0.0
    scale: float = 1.0
    """Numbers are summed as their distance from `centre`, in this unit."""
    class_shares: list[float] | None = None
    """Those that `class_weight` evened out."""
    scores: Scores | None = None
    n_scored_rows: int = 0
    """Of the test; or if it had none, of the validation."""
    is_weighted: bool = False
    tally_version: int = 1
    extras: list[Column] = []
    """No features, but needed to train on logged rows: their weight, and their entity or time."""

    @classmethod
    def of(cls, model: Model) -> "Baseline":
        predictor, spec = model.predictor, model.predictor.spec
        middle, above = from_link(spec.target_mean + np.array([0, spec.target_scale]), spec.link)
        card, shares = model.card, _class_shares(model) if spec.config.class_weight else None
        columns = model.reference.columns if model.reference else _blank_columns(model)
        baseline = cls(
            target=spec.target,
            positive=spec.positive,
            costs=spec.config.costs,
            is_calibrated=bool(shares) or not spec.config.class_weight,
            label_column=spec.label_column,
            features=predictor.features,
            columns=watched(columns, predictor, card.feature_importance),
            class_shares=shares,
            scores=card.metrics,
            n_scored_rows=card.training.n_rows["test" if card.metrics.test else "validation"],
            is_weighted=spec.config.weight_column is not None,
            tally_version=TALLY_VERSION,
            extras=_extras(model),
            **{} if spec.target.classes else {"centre": middle, "scale": above - middle or 1.0},
        )
        if not (names := predictor.prototype_names):
            return baseline
        rows = np.reshape((model.reference and model.reference.coordinates) or [], (-1, len(names)))
        stored = model.reference and model.reference.leads
        leads = np.array(stored) if stored else _likeliest_leads(predictor, rows)
        sizes = np.bincount(leads, None, len(names))
        heights = baseline.heights(predictor.interpret(rows).answers) / sizes[leads]
        means = np.bincount(leads, heights, len(names))
        prototypes = [
            PrototypeBaseline(name=name, n_rows=size, mean_height=mean)
            for name, size, mean in zip(names, sizes, means, strict=True)
        ]
        return baseline.model_copy(update={"prototypes": prototypes})

    def is_like(self, other: "Baseline") -> bool:
        """Whether the two answer one question, so that their scores can be pooled."""
        return (self.target, self.positive) == (other.target, other.positive)

    def shares_labels(self, other: "Baseline") -> bool:
        """Whether they predict one thing, though one may know classes that the other does not."""
        one, two = self.target, other.target
        if one.name != two.name or not (one.classes and two.classes):
            return one.name == two.name and not (one.classes or two.classes)
        return any(two.class_index(label) is not None for label in one.spellings or [])

    def aligned(self, earlier: Iterable["Baseline"]) -> "Baseline":
        """In the units of an earlier version, so that their sums add up."""
        like = next(filter(self.is_like, earlier), self)
        return self.model_copy(update={"centre": like.centre, "scale": like.scale})

    def named(self, cells: list[Cell]) -> dict[str, Cell]:
        """A row that an earlier release logged has no extras."""
        return dict(zip((c.name for c in (*self.features, *self.extras)), cells, strict=False))

    def extras_of(self, sent: Mapping[str, list[Any]], n_rows: int) -> list[list[str | None]]:
        """For each row, as texts: one that cannot be read must not fail a prediction."""
        columns = [sent.get(column.name) or [None] * n_rows for column in self.extras]
        return [list(map(as_text, row)) for row in zip(*columns, strict=True)] or [[]] * n_rows

    def heights(self, answers: Floats) -> Floats:
        """An answer as one number: itself, the positive class's probability, or the largest."""
        if self.target.task == "multiclass":
            return answers.max(axis=1)
        return answers[:, self.positive if self.target.classes else 0]

    def chances(self, probabilities: Floats) -> Floats:
        """Of a row's having each class. `class_weight` has trained for classes of one size."""
        if self.class_shares is None:
            return probabilities
        odds = probabilities * self.class_shares + 1e-300
        return odds / odds.sum(axis=1, keepdims=True)

    def in_units(self, numbers: Floats) -> Floats:
        return (numbers / self.scale - self.centre / self.scale).clip(-FARTHEST, FARTHEST)


def _likeliest_leads(predictor: Predictor, coordinates: Floats) -> Indices:
    """For a file that lacks them. A row's own segment nearly always outweighs the others."""
    if n_rules := len(predictor.segments.rules):
        return coordinates[:, :n_rules].argmax(axis=1)
    answers = predictor.interpret(coordinates).answers
    return predictor.segments.find(predictor.encoder.blank(), coordinates, answers)


def _extras(model: Model) -> list[Column]:
    spec, split = model.predictor.spec, model.card.split
    names = {spec.config.weight_column, spec.config.group_column, spec.config.time_column}
    names |= {split.column} if split and split.by != "column" else set()
    return [c for c in spec.columns if c.name in names and c not in model.predictor.features]


def _class_shares(model: Model) -> list[float] | None:
    """If the file lacks them: a constant answer's average precision is the positive share."""
    if model.reference and model.reference.class_shares:
        return model.reference.class_shares
    spec, constant = model.predictor.spec, model.card.metrics.test_baseline or {}
    if spec.target.task != "binary" or not (share := constant.get("average_precision")):
        return None
    return [1 - share, share] if spec.positive else [share, 1 - share]


def _blank_columns(model: Model) -> list[ColumnReference]:
    encoder = model.predictor.encoder
    sizes = dict(zip((c.column for c in encoder.categories), encoder.cardinalities, strict=True))
    return [
        ColumnReference(
            name=column.name,
            n_missing=0,
            cuts=None if column.name in sizes else [],
            counts=[0] * sizes.get(column.name, 0),
            is_text=column.type == "text",
        )
        for column in model.predictor.features
    ]
