"""Describes each prototype by the rows that belong to it."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from ptarl_core.insight.means import Mean
from ptarl_core.insight.rule_search import best_rule
from ptarl_core.insight.splitter import Splitter
from ptarl_core.insight.traits import ColumnReader
from ptarl_core.model.file import Model
from ptarl_core.model.predictor import Predictions, Predictor
from ptarl_core.model.profile import Outcome, Profile, PrototypeRule, is_used
from ptarl_core.model.segments import Mask, meets
from ptarl_core.preprocessing.encoder import Encoded
from ptarl_core.preprocessing.plan import Plan
from ptarl_core.preprocessing.target import Target, targets_of
from ptarl_core.tables.cells.conversion import to_cells
from ptarl_core.tables.table import Indices, Table, is_missing

_MAX_ROWS = 5_000
_MAX_CELLS = 20_000_000  # rows, times columns, times prototypes
_FEWEST_ROWS = 5
_N_TRAITS = 5
_FITTING_RULE = 0.5  # the least precision, and the least coverage

_NOTES = {
    "extreme": "It stands for an extreme, and lets the mix reach answers beyond the segments'.",
    "segment": "The rows part into fewer segments than `n_prototypes` asks for.",
}


def describe_prototypes(
    predictor: Predictor,
    table: Table,
    encoded: Encoded,
    plan: Plan,
    predict: Callable[[Indices], Predictions],
    has_time: Callable[[], bool],
) -> list[Profile]:
    """Once the time is up, a profile has only what is known already.

    `predict` answers rows of the table as new rows would be.
    """
    describer = _Describer(predictor, table, encoded, plan, predict)
    return [describer.profile(k, has_time()) for k in range(len(predictor.require_pspace()))]


def outcome_of(target: Target, y: np.ndarray, blocks: Indices | None) -> Outcome:
    def interval(values: np.ndarray) -> tuple[float, float] | None:
        mean = Mean.of(values, np.ones(len(y)), blocks)
        return mean.interval() if mean and (mean.is_rate or mean.n_blocks > 1) else None

    outcome = Outcome.of(target, y)
    if names := target.spellings:
        intervals = {name: interval(y == names.index(name)) for name in outcome.classes or {}}
        return outcome.model_copy(update={"intervals": intervals})
    return outcome.model_copy(update={"interval": interval(y)})


def lacks_counts(model: Model) -> bool:
    """Whether its segments' cards tell of their largest coordinates, as up to format 5."""
    is_learned = model.predictor.spec.segments is None
    return bool(model.profiles and not is_learned and model.profiles[0].n_rows is None)


def recounted(model: Model, table: Table) -> Model:
    """`table` is the one that it was trained on."""
    predictor, target = model.predictor, model.predictor.spec.target
    rows = np.flatnonzero(~is_missing(table.values[target.name]))
    y = np.zeros(table.n_rows, np.int64 if target.classes else np.float64)
    y[rows] = targets_of(target, table.values[target.name][rows])[0]
    parts = {"train": rows[y[rows] < target.n_outputs] if target.classes else rows}
    segments = np.zeros((table.n_rows, 2), np.int64)
    if not predictor.segments.rules:  # a class is predicted fairly only for held-out rows
        held = [x for name, x in model.held_out_of(table).parts.items() if name != "known"]
        for part in held:
            assert part.leads is not None
            segments[part.rows, 0] = part.leads
        rows = np.random.default_rng(0).permutation(np.concatenate([x.rows for x in held]))
        parts = {"train": rows[len(rows) // 4 :], "validation": rows[: len(rows) // 4]}

    def predict(rows: Indices) -> Predictions:
        return replace(predictor.predict(table, rows), segments=segments[rows])

    plan, encoded = Plan(target, y, parts, [], [], []), predictor.encoder.encode(table)
    if not predictor.segments.rules:  # whose stored shares may be those of other classes
        coordinates = predict(plan.sample("train", _MAX_ROWS)).coordinates
        assert coordinates is not None
        predictor = predictor.amended(shares=coordinates.mean(axis=0).tolist())
    profiles = describe_prototypes(predictor, table, encoded, plan, predict, lambda: True)
    return replace(model, predictor=predictor, profiles=profiles)


class _Describer:
    def __init__(
        self,
        predictor: Predictor,
        table: Table,
        encoded: Encoded,
        plan: Plan,
        predict: Callable[[Indices], Predictions],
    ) -> None:
        self._predictor, self._table, self._plan, self._predict = predictor, table, plan, predict
        self._spec, self._segments = predictor.spec, predictor.segments
        self._encoded, self._labelled = predictor.encoder.plain_of(encoded), plan.labelled_rows()
        columns = [column for column in predictor.features if not column.optional]
        n_cells = len(columns) * len(predictor.require_pspace())
        self._n_rows = max(500, min(_MAX_ROWS, _MAX_CELLS // n_cells))
        self._rows = plan.sample("train", self._n_rows)
        self._found = predict(self._rows)
        plain = [column for column in columns if column.type != "text"]  # a text is a real row's
        self._readers = [ColumnReader(c, table.values[c.name][self._rows]) for c in plain]

    def profile(self, k: int, has_time: bool) -> Profile:
        assert self._spec.shares is not None and self._found.coordinates is not None
        share, kind, rule = (
            self._spec.shares[k],
            self._segments.kind(k),
            self._segments.rules.get(k),
        )
        weights = self._found.coordinates[:, k]
        nearest, least = np.argsort(-weights, kind="stable"), None
        if rule is None:
            inside = self._found.leads() == k
            rows, of_all = self._rows[inside], len(inside)
        else:  # which needs no predictions, so that every row can be counted
            met = meets(rule, self._encoded)
            inside, rows, of_all = (
                met[self._rows],
                self._labelled[met[self._labelled]],
                len(self._labelled),
            )
        fields: dict[str, Any] = {
            "kind": kind,
            "row_share": len(rows) / of_all,
            "n_rows": len(rows),
        }
        fields["note"] = _NOTES.get(kind) if rule is None else None
        described = "segment" if kind in ("segment", "class") else "largest_coordinate"
        if kind == "learned" and len(rows) < _FEWEST_ROWS:
            if not is_used(share, len(self._spec.shares)):
                return Profile(**fields)
            least = weights[nearest[: max(_FEWEST_ROWS, round(share * len(inside)))][-1]]
            inside, described = weights >= least, "highest_on_it"
            rows = self._rows[inside]
        if not len(rows):
            return Profile(**fields)
        blocks = None if self._plan.blocks is None else self._plan.blocks[rows]
        outcome = outcome_of(self._plan.target, self._plan.y[rows], blocks)
        fields |= {"described_rows": described, "n_rows": len(rows), "outcome": outcome}
        if has_time and inside.any():
            fields |= self._rows_of(inside, nearest)
            fields |= self._fitted_rule(k, inside, least) if rule is None else {}
        return Profile(**fields)

    @cached_property
    def _splitter(self) -> Splitter:
        return Splitter(self._table, self._predictor.encoder.plain, self._rows)

    @cached_property
    def _held(self) -> tuple[Encoded, Predictions]:
        rows = self._plan.sample("validation", self._n_rows)
        return self._encoded[rows], self._predict(rows)

    def _fitted_rule(self, k: int, inside: Mask, least: float | None) -> dict[str, Any]:
        """For rows that no rule defines. It only comes near them, so it is no part of the name."""
        rule, (held, found) = best_rule(self._splitter, inside), self._held
        assert found.coordinates is not None
        held_inside = found.leads() == k if least is None else found.coordinates[:, k] >= least
        met, trained = meets(rule, held), meets(rule, self._splitter.encoded)
        precision = held_inside[met].mean() if met.any() else None
        coverage = met[held_inside].mean() if held_inside.any() else None
        # Where the validation rows cannot judge it, the training rows do.
        fits = (
            inside[trained].mean() if precision is None else precision,
            trained[inside].mean() if coverage is None else coverage,
        )
        if min(fits) < _FITTING_RULE:
            return {
                "note": "No short rule fits its rows: the best has a precision of "
                f"{fits[0]:.0%} and a coverage of {fits[1]:.0%}."
            }
        return {
            "rule": PrototypeRule.of(self._segments.writer.conditions(rule), precision, coverage)
        }

    def _rows_of(self, inside: Mask, nearest: np.ndarray) -> dict[str, Any]:
        columns = self._predictor.features
        traits = sorted((r.trait(inside) for r in self._readers), key=lambda trait: -trait.strength)
        examples = self._rows[nearest[inside[nearest]][: self._spec.config.prototype_examples]]
        cells = [to_cells(self._table.values[column.name][examples], column) for column in columns]
        return {
            "features": [trait for trait in traits[:_N_TRAITS] if trait.strength],
            "typical_row": {reader.column.name: reader.typical(inside) for reader in self._readers},
            "examples": [
                {column.name: cell for column, cell in zip(columns, row, strict=True)}
                for row in zip(*cells, strict=True)
            ],
        }
