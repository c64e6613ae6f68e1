"""What a report needs of a model, so that it needs no model."""

from collections.abc import Iterable

import numpy as np

from ptarl_core.base.record import Record
from ptarl_core.config.problem import Costs
from ptarl_core.model.file import Model
from ptarl_core.model.links import from_link
from ptarl_core.model.reference import ColumnReference
from ptarl_core.preprocessing.target import Target
from ptarl_core.tables.schema import Cell, Column
from ptarl_core.tables.table import Floats

FARTHEST = 1e6
"""In `scale`s. A sum that held a larger square could not give it back exactly."""


class PrototypeBaseline(Record):
    """Of the validation rows that it leads."""

    name: str
    n_rows: int
    mean_height: float


class Baseline(Record):
    target: Target
    positive: int
    costs: Costs | None
    is_calibrated: bool
    label_column: Column
    features: list[Column]
    columns: list[ColumnReference]
    """They count no rows if the model's file has no summary."""
    prototypes: list[PrototypeBaseline] | None = None
    centre: float = 0.0
    scale: float = 1.0
    """Numbers are summed as their distance from `centre`, in this unit."""

    @classmethod
    def of(cls, model: Model) -> "Baseline":
        predictor, spec = model.predictor, model.predictor.spec
        middle, above = from_link(spec.target_mean + np.array([0, spec.target_scale]), spec.link)
        baseline = cls(
            target=spec.target,
            positive=spec.positive,
            costs=spec.config.costs,
            is_calibrated=not spec.config.class_weight,
            label_column=spec.label_column,
            features=predictor.features,
            columns=model.reference.columns if model.reference else _blank_columns(model),
            **{} if spec.target.classes else {"centre": middle, "scale": above - middle or 1.0},
        )
        if not (names := predictor.prototype_names):
            return baseline
        rows = np.reshape((model.reference and model.reference.coordinates) or [], (-1, len(names)))
        found = predictor.interpret(rows)
        sizes = np.bincount(found.leads(), None, len(names))
        heights = baseline.heights(found.answers) / sizes[found.leads()]
        means = np.bincount(found.leads(), heights, len(names))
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
        return dict(zip((column.name for column in self.features), cells, strict=True))

    def heights(self, answers: Floats) -> Floats:
        """An answer as one number: itself, the positive class's probability, or the largest."""
        if self.target.task == "multiclass":
            return answers.max(axis=1)
        return answers[:, self.positive if self.target.classes else 0]

    def in_units(self, numbers: Floats) -> Floats:
        return (numbers / self.scale - self.centre / self.scale).clip(-FARTHEST, FARTHEST)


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
