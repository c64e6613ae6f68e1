"""What a model may tell someone who may call it, but may not see its training rows.

A category is named only if several rows have it, and a number that was a cell is rounded. This
works on what any model file holds, so it needs no training anew.
"""

import re
from typing import Any, TypeVar

import numpy as np

from ptarl_core.classical.rules import Condition, as_text, on_category
from ptarl_core.errors import quote
from ptarl_core.insight.cuts import rounded
from ptarl_core.model.file import Model, PrototypeCard
from ptarl_core.model.links import from_link, to_link
from ptarl_core.model.manifest import ModelCard
from ptarl_core.model.profile import Outcome, Trait
from ptarl_core.preprocessing.features import SEVERAL_ROWS
from ptarl_core.tables.cells.conversion import float_cell, label_cell
from ptarl_core.tables.cells.missing import is_marker
from ptarl_core.tables.schema import Cell, Column

Card = TypeVar("Card", bound=ModelCard)

_MAY_BE_A_CELL = re.compile(r"""['"\d]""")
_OPTION = re.compile(r"`[a-z_]+`")
_WHOLE_NUMBER = re.compile(r"-?\d+")


def public_card(card: Card) -> Card:
    """A column's odd cells stand among its missing values, and warnings quote what they found."""
    names = [card.target, *(c.name for c in card.features), *(c.name for c in card.ignored_columns)]
    quoted = [quote(name) for name in names]

    def is_plain(warning: str) -> bool:
        for name in quoted:
            warning = warning.replace(name, "")
        return not _MAY_BE_A_CELL.search(_OPTION.sub("", warning))

    warnings = list(filter(is_plain, card.warnings))
    if len(warnings) < len(card.warnings):
        warnings.append(
            "Warnings that may quote the training rows are shown only to a train or admin key."
        )
    features = [c.model_copy(update={"missing_values": _markers(c)}) for c in card.features]
    return card.model_copy(update={"features": features, "warnings": warnings})


def public_prototypes(model: Model) -> list[PrototypeCard]:
    return list(map(_PublicView(model).prototype, model.prototype_cards()))


def _markers(column: Column) -> list[str]:
    return [
        text
        for text in column.missing_values
        if is_marker(text) or (column.type == "numeric" and _WHOLE_NUMBER.fullmatch(text))
    ]


class _PublicView:
    def __init__(self, model: Model) -> None:
        self._model, encoder = model, model.predictor.encoder.plain
        self._columns = {column.name: column for column in model.predictor.features}
        self._summaries = {c.name: c for c in model.reference.columns} if model.reference else {}
        self._categories = {feature.column: feature for feature in encoder.categories}
        self._common = {name: x.categories[: x.n_common] for name, x in self._categories.items()}

    def prototype(self, card: PrototypeCard) -> PrototypeCard:
        shown: dict[str, Any] = {"examples": [], "output": self._output(card)}
        if card.rule:
            conditions = list(map(self._condition, card.rule.conditions))
            rule = {"conditions": conditions, "text": as_text(conditions)}
            shown["rule"] = card.rule.model_copy(update=rule)
        n_rows = card.n_rows or (card.row_share or 0) * self._model.card.training.n_rows["train"]
        if card.described_rows != "highest_on_it" and round(n_rows) < SEVERAL_ROWS:
            shown |= {"described_rows": None, "outcome": None, "features": [], "typical_row": None}
        else:
            row = card.typical_row
            shown["outcome"] = card.outcome and _outcome(card.outcome)
            shown["features"] = list(filter(None, map(self._trait, card.features)))
            shown["typical_row"] = row and {name: self._cell(name, x) for name, x in row.items()}
        return card.model_copy(update=shown)

    def _output(self, card: PrototypeCard) -> list[float]:
        """An extreme may stand at the least or the greatest target."""
        spec = self._model.predictor.spec
        if card.kind != "extreme" or not spec.target_bounds or not spec.has_exact_bounds:
            return card.output
        low, high = from_link(np.array(spec.target_bounds), spec.link)
        output = rounded(from_link(np.array(card.output), spec.link), high - low)
        return list(to_link(output, spec.link).tolist())

    def _condition(self, condition: Condition) -> Condition:
        """With the categories that may not be named among the rare."""
        feature, column = self._categories.get(condition.column), self._columns[condition.column]
        if not feature or (labels := self._common[column.name]) == feature.categories:
            return condition
        values = set(condition.values or [])
        passes = [label_cell(label, column) in values for label in labels]
        takes_rare = bool(condition.unseen) or sum(passes) < len(values)
        feature = feature.model_copy(update={"categories": labels, "has_rare": True})
        return on_category(feature, column, np.array([takes_rare, condition.missing, *passes]))

    def _trait(self, trait: Trait) -> Trait | None:
        value, overall = (self._cell(trait.name, x) for x in (trait.value, trait.overall))
        if value is None and trait.value is not None:
            return None
        return trait.model_copy(update={"value": value, "overall": overall})

    def _cell(self, name: str, cell: Cell) -> Cell:
        """None in place of what too few rows have."""
        column, summary = self._columns[name], self._summaries.get(name)
        if cell is None or summary is None:
            return None
        if summary.cuts is None:
            is_common = any(
                label_cell(label, column) == cell for label in self._common.get(name, [])
            )
            return cell if is_common else None
        value = float(cell) if column.type == "numeric" else _seconds(str(cell), column)
        if value in summary.common_values():
            return cell
        low, high = summary.inner_cuts()[[0, -1]]
        spread = high - low or summary.cuts[-1] - summary.cuts[0]
        return float_cell(rounded(np.clip([value], low, high), spread, column).item(), column)


def _outcome(outcome: Outcome) -> Outcome:
    """Equal ends are the target of most of its rows."""
    if outcome.low is None or outcome.high is None or outcome.low == outcome.high:
        return outcome
    low, high = rounded(np.array([outcome.low, outcome.high]), outcome.high - outcome.low)
    return outcome.model_copy(update={"low": float(low), "high": float(high)})


def _seconds(text: str, column: Column) -> float:
    if column.resolution == "time":
        return float(np.dot([3600, 60, 1], [float(part) for part in text.split(":")]))
    return float(np.datetime64(text, "s").astype(np.int64))
