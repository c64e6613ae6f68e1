"""Names each prototype, and describes it by the training rows that belong to it."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ptarl_core.classical.rules import as_text
from ptarl_core.insight.rule_search import best_rule
from ptarl_core.insight.rule_text import RuleWriter, distinct
from ptarl_core.insight.splitter import Mask, Splitter, meets
from ptarl_core.insight.traits import ColumnReader
from ptarl_core.model.predictor import Predictions, Predictor
from ptarl_core.model.profile import Outcome, Profile, PrototypeRule, is_used
from ptarl_core.networks.segments import Segment, Split
from ptarl_core.preprocessing.plan import Plan
from ptarl_core.tables.cells.conversion import to_cells
from ptarl_core.tables.table import Indices, Table

_MAX_ROWS = 5_000
_MAX_CELLS = 20_000_000  # rows, times columns, times prototypes
_FEWEST_ROWS = 5
_N_TRAITS = 5
_FITTING_RULE = 0.5  # the least precision, and the least coverage

_EXTREME = "It stands for an extreme, and lets the mix reach answers beyond the segments'."
_SPARE = "The rows part into fewer segments than `n_prototypes` asks for."


def describe_prototypes(
    predictor: Predictor,
    table: Table,
    plan: Plan,
    predict: Callable[[Indices], Predictions],
    has_time: Callable[[], bool],
) -> tuple[list[str], list[Profile]]:
    """Their names and profiles. Once the time is up, a profile has only what is known already.

    `predict` answers rows of the table as new rows would be.
    """
    describer = _Describer(predictor, table, plan, predict)
    profiles = [describer.profile(k, has_time()) for k in range(len(predictor.require_pspace()))]
    names = [describer.name(k, profile) for k, profile in enumerate(profiles)]
    return distinct(names), profiles


class _Describer:
    def __init__(
        self,
        predictor: Predictor,
        table: Table,
        plan: Plan,
        predict: Callable[[Indices], Predictions],
    ) -> None:
        self._predictor, self._table, self._plan = predictor, table, plan
        self._spec, encoder = predictor.spec, predictor.encoder.plain
        columns = [column for column in predictor.features if not column.optional]
        n_cells = len(columns) * len(predictor.require_pspace())
        n_rows = max(500, min(_MAX_ROWS, _MAX_CELLS // n_cells))
        self._rows = plan.sample("train", n_rows)
        self._splitter = Splitter(table, encoder, self._rows)
        self._held = encoder.encode(table, held := plan.sample("validation", n_rows))
        ours, theirs = predict(self._rows), predict(held)
        assert ours.coordinates is not None and theirs.coordinates is not None
        self._ours, self._theirs = ours.coordinates, theirs.coordinates
        self._leads, self._held_leads = ours.leads(), theirs.leads()
        plain = [column for column in columns if column.type != "text"]  # a text is a real row's
        self._readers = [ColumnReader(c, table.values[c.name][self._rows]) for c in plain]
        self._writer = RuleWriter(encoder, columns)

    def profile(self, k: int, has_time: bool) -> Profile:
        assert self._spec.shares is not None
        share, kind, segment = self._spec.shares[k], self._kind(k), self._segment(k)
        inside, held_inside, described = (
            self._leads == k,
            self._held_leads == k,
            "largest_coordinate",
        )
        fields: dict[str, Any] = {"kind": kind, "row_share": float(inside.mean())}
        if kind == "extreme" or (segment and segment.is_spare):
            fields["note"] = _EXTREME if kind == "extreme" else _SPARE
        nearest = np.argsort(-self._ours[:, k], kind="stable")
        if inside.sum() < (1 if segment else _FEWEST_ROWS):
            # Other rows' outcomes would gainsay the output of any but a learned prototype.
            if kind != "learned" or not is_used(share, len(self._spec.shares)):
                return Profile(**fields)
            least = self._ours[nearest[: max(_FEWEST_ROWS, round(share * len(inside)))][-1], k]
            inside, held_inside = self._ours[:, k] >= least, self._theirs[:, k] >= least
            described = "highest_on_it"
        fields["described_rows"] = described
        fields["outcome"] = Outcome.of(self._plan.target, self._plan.y[self._rows[inside]])
        if kind == "segment" and segment:
            fields |= self._rule(segment.rule, inside, held_inside)
        elif has_time and (rule := best_rule(self._splitter, inside)):
            found = self._rule(rule, inside, held_inside)
            notes = filter(None, (fields.get("note"), found.get("note")))
            fields |= found | {"note": " ".join(notes) or None}
        return Profile(**fields | (self._rows_of(inside, nearest) if has_time else {}))

    def name(self, k: int, profile: Profile) -> str:
        target, segment = self._spec.target, self._segment(k)
        if segment and profile.kind == "segment":
            return (
                "spare"
                if segment.is_spare
                else self._writer.name(self._writer.conditions(segment.rule))
            )
        ruled = self._writer.name(profile.rule.conditions) if profile.rule else None
        if profile.kind == "learned":
            return ruled or f"prototype {k}"
        place = k - len(self._spec.segments or [])
        if not target.spellings:
            return f"extreme: {('lowest', 'highest')[place]} {target.name}"
        spelling = target.spellings[place if segment is None else segment.label or 0]
        label = f"{target.name} = {spelling}"
        if profile.kind == "extreme":
            return f"extreme: likeliest {label}"
        return f"{label}: {ruled}" if ruled else label

    def _segment(self, k: int) -> Segment | None:
        segments = self._spec.segments or []
        return segments[k] if k < len(segments) else None

    def _kind(self, k: int) -> str:
        if self._spec.segments is None:
            return "learned"
        if segment := self._segment(k):
            return "segment" if segment.label is None else "class"
        return "extreme" if self._spec.segments or self._spec.target.n_outputs <= 2 else "class"

    def _rule(self, rule: list[Split], inside: Mask, held_inside: Mask) -> dict[str, Any]:
        met, trained = meets(rule, self._held), meets(rule, self._splitter.encoded)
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
        conditions = self._writer.conditions(rule)
        text = as_text(conditions)
        return {
            "rule": PrototypeRule(
                text=text, conditions=conditions, precision=precision, coverage=coverage
            )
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
