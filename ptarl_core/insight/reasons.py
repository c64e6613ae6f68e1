"""What a row's answer is measured against: the mean, or the rows on the other side of the cut."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import scipy  # its parts load on first use

from ptarl_core.insight.shapley import Shapley
from ptarl_core.model.answers import Answer, Extras, Progress, Reasons, with_extras
from ptarl_core.model.background import BAND, Background, answers_for
from ptarl_core.model.file import Model
from ptarl_core.model.links import from_link, to_link
from ptarl_core.model.predictor import Predictions
from ptarl_core.model.reference import made_up_rows
from ptarl_core.preprocessing.encoder import Encoded
from ptarl_core.preprocessing.weights import read_weights
from ptarl_core.tables.cells.conversion import shown_cells
from ptarl_core.tables.rows import ParsedRows
from ptarl_core.tables.table import Floats, Indices, Table, is_missing

# The surrogate is at its best with two classes.
_STEPS_FOR_REASONS = {"binary": 56, "multiclass": 256, "regression": 256}
_STEPS_FOR_AN_EXPLANATION = 1_024
_STEPS_AT_ONCE = 2_048
_N_MADE_UP, _MOST_MATCHED = 1_000, 20_000
_ROUNDING = 1e-9


class Explainer:
    """Keep it: its first answer takes thousands of predictions, which serve all later ones."""

    def __init__(self, model: Model, find_table: Callable[[], Table | None] | None = None) -> None:
        """`find_table` gives the training table, for a model that was stored with no background."""
        self.predictor, self._model, self._find_table = model.predictor, model, find_table
        self._shapley: Shapley | None = None
        self._walks_a_row = self._n_walks(_STEPS_FOR_REASONS[self.predictor.spec.target.task])
        self.steps_a_row = self._walks_a_row * len(self.predictor.features)

    @property
    def is_ready(self) -> bool:
        return self._shapley is not None

    def answers(
        self, rows: ParsedRows, extras: Extras, progress: Progress | None = None
    ) -> Iterator[Answer]:
        """As `Answer.in_parts`, with the reasons that `extras` asks for."""
        if not extras.reasons:
            yield from Answer.in_parts(self.predictor, rows, extras)
            return
        encoded = self.predictor.encoder.encode(rows.table)
        for part, hear in in_parts(len(encoded), _STEPS_AT_ONCE // self.steps_a_row, progress):
            found, some = self.predictor.predict_encoded(encoded[part]), rows[part]
            answer = with_extras(self.predictor, found, extras, some.kept, [])
            reasons = self.reasons(some.table, encoded[part], answer.predictions, extras, hear)[1]
            yield replace(answer, reasons=reasons)

    def from_the_mean(
        self, row: Encoded, found: Predictions, output: int, progress: Progress | None
    ) -> tuple[float, Floats]:
        """One row's baseline and values."""
        shapley, n_walks = self._prepared(), self._n_walks(_STEPS_FOR_AN_EXPLANATION)
        against = self._mean(output)
        answers = found.answers[:, output]
        return against[1], shapley.values(row, answers, output, *against, n_walks, progress)[0]

    def reasons(
        self,
        table: Table,
        rows: Encoded,
        found: Predictions,
        extras: Extras,
        progress: Progress | None = None,
    ) -> tuple[Floats, Reasons]:
        """Each row's baseline, and its strongest `extras.reasons`; or if None, every column."""
        spec, columns, shapley = self.predictor.spec, self.predictor.features, self._prepared()
        threshold = None
        if spec.target.task == "binary":
            threshold = next(x for x in (extras.threshold, spec.threshold, 0.5) if x is not None)
        outputs = found.values if spec.target.classes else np.zeros(len(rows), np.int64)
        baselines, values = np.empty(len(rows)), np.empty((len(rows), len(columns)))
        if progress:
            progress(0)
        for output in np.unique(outputs).tolist():
            alike, n_walks = np.flatnonzero(outputs == output), self._walks_a_row
            side = self._other_side(output, threshold) if spec.target.classes else self._mean(0)
            baselines[alike], answers = side[1], found.answers[alike, output]
            hear = progress if len(rows) == 1 else None  # several rows are one short step
            values[alike] = shapley.values(rows[alike], answers, output, *side, n_walks, hear)
        strengths = values if spec.target.classes else np.abs(values)

        def strongest(row: int) -> Indices:
            order = np.argsort(-strengths[row], kind="stable")
            is_reason = strengths[row, order] > _ROUNDING * np.abs(values[row]).sum()
            return order[is_reason][: extras.reasons] if extras.reasons else order

        def reason(row: int, place: int) -> dict[str, Any]:
            column = columns[place]  # a cell at a time, or other rows' fractions would show in it
            (value,) = shown_cells(table.values[column.name][row : row + 1], column)
            return {"column": column.name, "value": value, "attribution": float(values[row, place])}

        listed = [[reason(row, place) for place in strongest(row)] for row in range(len(rows))]
        return baselines, Reasons(listed, extras.reasons or len(columns), threshold)

    def _mean(self, output: int) -> tuple[Floats, float]:
        background = self._prepared().background
        return background.weights, float(background.weights @ background.answers[:, output])

    def _other_side(self, output: int, threshold: float | None) -> tuple[Floats, float]:
        """The background's weights there, and the class's mean probability.

        A class cannot be the likeliest with less than an even share, so that is the cut for many.
        """
        background, positive = self._prepared().background, self.predictor.spec.positive
        chances = background.answers[:, output]
        if threshold is None:
            is_other = chances < (cut := 1 / background.answers.shape[1])
        else:
            is_other = self.predictor.decide(background.answers, threshold) != output
            cut = threshold if output == positive else 1 - threshold
        weights = background.weights * is_other
        baseline = min(cut, weights @ chances / weights.sum()) if weights.any() else cut
        is_other[np.argsort(chances, kind="stable")[:BAND]] = True  # if it has few, the nearest too
        return background.weights * is_other, float(baseline)

    def _n_walks(self, n_steps: int) -> int:
        return 2 * max(1, n_steps // (2 * max(len(self.predictor.features), 4)))

    def _prepared(self) -> Shapley:
        if self._shapley is None:
            self._shapley = Shapley(self.predictor, self._model.background or self._background())
        return self._shapley

    def _background(self) -> Background:
        """For a model that was stored with none: from its table, or else from what it holds."""
        model, predictor, spec = self._model, self.predictor, self.predictor.spec
        if self._find_table and (table := self._find_table()):
            rows, weights = np.flatnonzero(~is_missing(table.values[spec.target.name])), None
            if spec.config.weight_column is not None:
                weights = read_weights(table, spec.config.weight_column, rows)
                rows = np.flatnonzero(weights)
            return Background.of(predictor, table, rows, weights)
        reference = model.require_reference()
        cells = made_up_rows(reference, predictor.encoder, _N_MADE_UP)
        made_up = predictor.encoder.encode(Table(spec.columns, cells, _N_MADE_UP))
        true = answers = answers_for(predictor, made_up)
        if model.held_out:
            true = np.concatenate([part.answers for part in model.held_out.parts.values()])
        elif reference.coordinates:
            true = predictor.interpret(np.array(reference.coordinates)).answers
        true = true[:: 1 + len(true) // _MOST_MATCHED]
        if predictor.prototype_outputs is not None and spec.shares:
            # The mean coordinates are of more rows, and tell the mean on the link's scale.
            linked = to_link(true, "log" if (has_classes := spec.target.classes) else spec.link)
            linked = linked - linked.mean(axis=0) + spec.shares @ predictor.prototype_outputs
            true = scipy.special.softmax(linked, 1) if has_classes else from_link(linked, spec.link)
        nearest = scipy.spatial.KDTree(answers).query(true)[1]
        return Background.summarising(predictor, made_up[nearest], true, np.ones(len(true)))


def in_parts(
    n_rows: int, size: int, progress: Progress | None
) -> Iterator[tuple[slice, Progress | None]]:
    """Each with a function that hears the share of that part that is done."""
    for start in range(0, n_rows, size := max(1, size)):

        def hear(share: float, start: int = start) -> None:
            assert progress
            progress((start + share * min(size, n_rows - start)) / n_rows)

        yield slice(start, start + size), hear if progress else None
