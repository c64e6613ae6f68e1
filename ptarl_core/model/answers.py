"""Predictions with the extras that a caller asked for, and their form as a table."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import Field

from ptarl_core.base.record import Record
from ptarl_core.model.predictor import Predictions, Predictor
from ptarl_core.model.segments import Segments
from ptarl_core.preprocessing.encoder import Encoded
from ptarl_core.preprocessing.target import Target
from ptarl_core.tables.cells.text import as_text
from ptarl_core.tables.rows import ParsedRows, RowSpec
from ptarl_core.tables.table import Floats

Progress = Callable[[float], None]
"""Hears the share of a long task that is done, and stops the task by raising."""

_LABELS = b"ptarl_labels"
_CELLS_AT_ONCE = 2**18


class Extras(Record):
    coordinates: bool = Field(False, json_schema_extra={"example": True})
    """Return each row's coordinates in P-Space."""
    segment: bool = False
    """Return each row's segment: the prototype whose rule it meets."""
    interval: float | None = Field(None, gt=0, lt=1)
    """For regression: return bounds that hold the true value for this share of rows."""
    threshold: float | None = Field(None, ge=0, le=1)
    """For two classes: predict the model's `positive_class` from this probability on."""
    keep: list[str] | None = None
    """Columns to pass through to the output, such as ids, separated by commas."""
    reasons: int | None = Field(None, ge=1, le=100)
    """Return so many of each row's strongest reasons for its prediction."""

    @property
    def needs_pspace(self) -> bool:
        return self.coordinates or self.segment


class NamedPrototype(Record):
    index: int
    name: str


class RowSegment(NamedPrototype):
    leans_to: NamedPrototype | None = None
    """The prototype with the row's largest coordinate, where that is another one."""


class Reasons(NamedTuple):
    of_rows: list[list[dict[str, Any]]]
    """Each has a `column`, a `value` and an `attribution`."""
    n_asked: int
    threshold: float | None
    """The one in force, if there are two classes."""

    def columns(self) -> dict[str, pa.Array]:
        """Of the same names and types, whatever the rows."""
        found = {}
        if self.threshold is not None:
            found["threshold"] = pa.repeat(float(self.threshold), len(self.of_rows))
        for k in range(self.n_asked):
            nth, name = [row[k] if k < len(row) else {} for row in self.of_rows], f"reason_{k + 1}"
            found[name] = pa.array([x.get("column") for x in nth], pa.string())
            found[f"{name}_value"] = pa.array([as_text(x.get("value")) for x in nth], pa.string())
            found[f"{name}_attribution"] = pa.array([x.get("attribution") for x in nth], "float64")
        return found


@dataclass(frozen=True)
class Answer:
    target: Target
    predictions: Predictions
    coordinates: Floats | None
    intervals: Floats | None
    kept: dict[str, list[Any]] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    naming: Segments | None = None
    """If segments were asked for."""
    reasons: Reasons | None = None

    @classmethod
    def in_parts(cls, predictor: Predictor, rows: ParsedRows, extras: Extras) -> Iterator["Answer"]:
        """A few rows at a time, each predicted when it is asked for. They have no warnings."""
        for part, predictions in predict_in_parts(predictor, predictor.encoder.encode(rows.table)):
            kept = {name: cells[part] for name, cells in rows.kept.items()}
            yield with_extras(predictor, predictions, extras, kept, [])

    def __len__(self) -> int:
        return len(self.predictions.values)

    def __getitem__(self, rows: slice) -> "Answer":
        return Answer(
            self.target,
            self.predictions[rows],
            None if self.coordinates is None else self.coordinates[rows],
            None if self.intervals is None else self.intervals[rows],
            {name: cells[rows] for name, cells in self.kept.items()},
            naming=self.naming,
            reasons=self.reasons and self.reasons._replace(of_rows=self.reasons.of_rows[rows]),
        )

    def labels(self) -> list[Any]:
        values, classes = self.predictions.values.tolist(), self.target.classes
        return [classes[index] for index in values] if classes else values

    def expected_values(self) -> Floats | None:
        return self.target.expected_values(self.predictions.probabilities)

    def segments(self) -> list[dict[str, Any]] | None:
        if (naming := self.naming) is None:
            return None
        found, others = (
            self.predictions,
            [{"index": k, "name": x} for k, x in enumerate(naming.names)],
        )
        rows = zip(
            found.leads().tolist(), found.names(naming), found.leanings().tolist(), strict=True
        )
        return [
            {"index": k, "name": x, "leans_to": None if j < 0 else others[j]} for k, x, j in rows
        ]


def check_extras(predictor: Predictor, extras: Extras) -> None:
    """Refuses what this model cannot add to a prediction."""
    with_extras(predictor, predictor.predict_encoded(predictor.encoder.blank()), extras, {}, [])


def expected_of(predictor: Predictor, extras: Extras, max_rows: int | None = None) -> RowSpec:
    if extras.needs_pspace:
        predictor.require_pspace()
    names = {column.name for column in predictor.spec.columns}  # a name may itself hold a comma
    keep = [
        part
        for text in extras.keep or []
        for part in ([text] if text in names else text.split(","))
    ]
    keep = list(dict.fromkeys(filter(None, map(str.strip, keep))))
    return RowSpec(predictor.spec.columns, predictor.features, keep, max_rows)


def answer_rows(
    predictor: Predictor, rows: ParsedRows, extras: Extras, n_before: int = 0
) -> Answer:
    warnings = [*rows.table.warnings, *predictor.encoder.warnings(rows.table, n_before)]
    return with_extras(predictor, predictor.predict(rows.table), extras, rows.kept, warnings)


def rows_at_once(predictor: Predictor) -> int:
    """How many rows to predict in one step, so that a wide model's steps stay small and short."""
    encoder = predictor.encoder
    n_inputs = len(encoder.numbers) + len(encoder.categories)
    n_outputs = predictor.spec.target.n_outputs + len(predictor.prototype_names)
    return max(1, _CELLS_AT_ONCE // (n_inputs + n_outputs))


def predict_in_parts(
    predictor: Predictor, encoded: Encoded, progress: Progress | None = None
) -> Iterator[tuple[slice, Predictions]]:
    size = rows_at_once(predictor)
    for start in range(0, len(encoded), size):
        if progress:
            progress(start / len(encoded))
        rows = slice(start, start + size)
        yield rows, predictor.predict_encoded(encoded[rows])


def with_extras(
    predictor: Predictor,
    predictions: Predictions,
    extras: Extras,
    kept: dict[str, list[Any]],
    warnings: list[str],
) -> Answer:
    if extras.needs_pspace:
        predictor.require_pspace()
    if extras.threshold is not None:
        predictions = predictor.at_threshold(predictions, extras.threshold)
    return Answer(
        target=predictor.spec.target,
        predictions=predictions,
        coordinates=predictions.coordinates if extras.coordinates else None,
        intervals=predictor.intervals(predictions, extras.interval) if extras.interval else None,
        kept=kept,
        warnings=warnings,
        naming=predictor.segments if extras.segment else None,
    )


def as_table(answer: Answer) -> pa.Table:
    """Labels have their own type; `spell_labels` gives them the training table's spelling."""
    target, predictions = answer.target, answer.predictions
    columns: dict[str, Any] = {"prediction": predictions.values}
    metadata = None
    if target.spellings and predictions.probabilities is not None:
        labels = pa.array(target.label_array())
        columns["prediction"] = labels.take(predictions.values)
        names = (f"probability_{label}" for label in target.spellings)
        columns |= zip(names, predictions.probabilities.T, strict=True)
        metadata = {_LABELS: json.dumps([labels.to_pylist(), target.spellings])}
    if answer.intervals is not None:
        columns |= zip(("interval_lower", "interval_upper"), answer.intervals.T, strict=True)
    if answer.naming:
        columns["segment_index"] = predictions.leads()
        columns["segment_name"] = pa.array(predictions.names(answer.naming), pa.string())
    if answer.coordinates is not None:
        columns |= {f"coordinate_{k}": r for k, r in enumerate(answer.coordinates.T)}
    if (expected := answer.expected_values()) is not None:
        columns["expected_value"] = expected
    if answer.naming:
        leanings = predictions.leanings()
        columns["leans_to_index"] = others = pa.array(leanings, mask=leanings < 0)
        columns["leans_to_name"] = pa.array(answer.naming.names).take(others)
    if answer.reasons:
        columns |= answer.reasons.columns()
    kept = {}
    for name, cells in answer.kept.items():
        while name in columns or name in kept:
            name = f"keep_{name}"
        kept[name] = (
            cells if isinstance(cells, pa.Array) else pa.array(map(as_text, cells), pa.string())
        )
    return pa.table(kept | columns, metadata=metadata)


def spell_labels(table: pa.Table) -> pa.Table:
    if _LABELS not in (table.schema.metadata or {}):
        return table
    labels, spellings = json.loads(table.schema.metadata[_LABELS])
    spelled = pa.array(spellings).take(pc.index_in(table["prediction"], pa.array(labels)))
    return table.set_column(table.column_names.index("prediction"), "prediction", spelled)
