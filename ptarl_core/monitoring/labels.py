"""True values that come after their predictions, by the rows' ids."""

import re
from collections.abc import Sequence
from functools import cache

import numpy as np

from ptarl_core.errors import RowsError, listing, quote
from ptarl_core.monitoring.baseline import FARTHEST, Baseline
from ptarl_core.tables.cells.conversion import shown_cells
from ptarl_core.tables.cells.text import PLAIN_NUMBER, as_text, clean_text
from ptarl_core.tables.rows import ParsedRows
from ptarl_core.tables.table import Floats

LabelCell = tuple[str, str | float]
"""A target's name, and a class as it is spelled, or a number."""

_WHOLE = re.compile(r"(-?[0-9]+)\.0")


def id_text(cell: object) -> str | None:
    """17, "17" and 17.0 are one id, since formats differ in which they give."""
    text = clean_text(as_text(cell) or "")
    return (whole[1] if text.endswith(".0") and (whole := _WHOLE.fullmatch(text)) else text) or None


def read_labels(
    rows: ParsedRows, id_column: str, baselines: list[Baseline]
) -> tuple[dict[str, LabelCell], list[str]]:
    """By id, with warnings. They are of the first version's target; any may know the class."""
    first, name = baselines[0], baselines[0].target.name
    targets = [own.target for own in baselines if own.target.name == name]

    @cache
    def value_of(cell: str | float) -> str | float:
        if not first.target.classes:
            if abs(float(cell) - first.centre) >= FARTHEST * first.scale:
                raise RowsError(f"{cell:g} is too far from any value in training to be true.")
            return float(cell)
        for target in targets:
            if target.spellings and (index := target.class_index(str(cell))) is not None:
                return target.spellings[index]
        known = listing(first.target.spellings or [])
        raise RowsError(f"{quote(cell)} is no class of the model, which knows {known}.")

    labels: dict[str, LabelCell] = {}
    cells = shown_cells(rows.table.values[name], first.label_column)
    for number, (sent, cell) in enumerate(zip(rows.kept[id_column], cells, strict=True), 1):
        if cell is None:
            continue
        if (row_id := id_text(sent)) is None:
            raise RowsError(f"Row {number} has no {quote(id_column)}. Each label needs its id.")
        try:
            label = name, value_of(cell)
        except RowsError as error:
            raise RowsError(f"Row {number}, column {quote(name)}: {error}") from None
        if labels.setdefault(row_id, label) != label:
            raise RowsError(f"Row {number} gives id {quote(row_id)} a second label. Send one.")
    n_blank = cells.count(None)
    blanks = [f"{n_blank} rows have no {quote(name)} and were left out."] * bool(n_blank)
    return labels, [*rows.table.warnings, *blanks]


def truths_of(baseline: Baseline, labels: Sequence[LabelCell | None]) -> Floats:
    """Numbers, or positions in the classes. NaN where there is none that this version knows."""
    target = baseline.target

    @cache
    def truth(label: LabelCell | None) -> float | None:
        if label is None or label[0] != target.name:
            return None
        if target.classes:
            return target.class_index(str(label[1]))
        return float(label[1]) if PLAIN_NUMBER.fullmatch(str(label[1])) else None

    return np.array(list(map(truth, labels)), np.float64)
