"""True values that come after their predictions, by the rows' ids."""

import random
import re
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cache

import numpy as np
import pyarrow as pa

from ptarl_core.errors import RowsError, left_out, listing, quote
from ptarl_core.monitoring.baseline import FARTHEST, Baseline
from ptarl_core.preprocessing.target import new_class_warnings
from ptarl_core.tables.cells.conversion import shown_cells
from ptarl_core.tables.cells.text import PLAIN_NUMBER, as_text, clean_text
from ptarl_core.tables.row_spec import RowSpec
from ptarl_core.tables.rows import ParsedRows
from ptarl_core.tables.schema import Column
from ptarl_core.tables.table import Floats, Indices

LabelCell = tuple[str, str | float]
"""A target's name, and a class as it is spelled, or a number."""
Labels = tuple[LabelCell, ...]
"""An id's: one for each thing that the versions of a name predict, which is nearly always one."""

_NEW_CLASS = ""
"""In a name's place, with a target's name: a version does not know this id's class, and erred.

It is stored, since what a label once added to a tally must come out again as it went in.
"""
_FEWEST_TO_REFUSE = 5  # labels of new classes. They may be sent one at a time.
_WHOLE = re.compile(r"(-?[0-9]+)\.0")
_LONG_NUMBER = re.compile(r"-?[1-9][0-9]{10,14}")


def id_text(cell: object) -> str | None:
    """17, "17" and 17.0 are one id, since formats differ in which they give."""
    text = clean_text(as_text(cell) or "")
    return (whole[1] if text.endswith(".0") and (whole := _WHOLE.fullmatch(text)) else text) or None


def id_spellings(cell: object) -> set[str]:
    """With the one under which an earlier release stored a long id that came as a float."""
    text = id_text(cell) or ""
    if _LONG_NUMBER.fullmatch(text):
        return {text, pa.scalar(float(text)).cast(pa.string()).as_py()}
    return {text}


def sampled(ids: list[str | None], rate: float, key: str | None) -> Indices:
    """The rows to log. By id, so that every version logs the same; or as `key` did before."""
    if rate == 1:
        return np.arange(len(ids))
    draw = random.Random(key).random if key else random.random
    draws = [draw() if row_id is None else zlib.crc32(row_id.encode()) / 2**32 for row_id in ids]
    return np.flatnonzero(np.less(draws, rate))


def read_labels(
    read: Callable[[RowSpec], ParsedRows], id_column: str, baselines: list[Baseline]
) -> tuple[dict[str, Labels], list[str]]:
    """By id, with warnings. The rows may have the target of any of these versions, or several."""
    ids = Column(name=id_column, type="identifier")
    targets = {baseline.target.name: baseline.label_column for baseline in baselines}
    columns, names = [ids, *targets.values()], list(targets)
    if len(names) > 1:
        specs = {name: RowSpec(columns, [ids], may_keep=(name,)) for name in names}
        if not (names := [name for name, spec in specs.items() if name in read(spec).kept]):
            raise RowsError(f"The rows lack the target. Add one of {listing(targets)}.")
    labels, warnings = defaultdict[str, Labels](tuple), []
    for name in names:
        versions = [baseline for baseline in baselines if baseline.target.name == name]
        values, told = _of_the_task_that_fits(read, ids, versions)
        warnings += told
        new = {value for value in {*values.values()} if _is_new_to_any(versions, (name, value))}
        for row_id, value in values.items():
            labels[row_id] += ((_NEW_CLASS, name),) * (value in new) + ((name, value),)
    return labels, list(dict.fromkeys(warnings))


def _is_new_to_any(baselines: list[Baseline], label: LabelCell) -> bool:
    if not isinstance(label[1], str):
        return False
    knowing = [b for b in baselines if b.target.classes and _truth(b, label) is not None]
    return not knowing or any(
        _truth(b, label) is None and b.shares_labels(knowing[0]) for b in baselines
    )


def _of_the_task_that_fits(
    read: Callable[[RowSpec], ParsedRows], ids: Column, baselines: list[Baseline]
) -> tuple[dict[str, str | float], list[str]]:
    """Of one target. Where some versions take it for classes and others for a number."""
    tasks, fitting, errors = defaultdict(list), {}, []
    for baseline in baselines:
        tasks[not baseline.target.classes, baseline.label_column.type].append(baseline)
    for (is_number, _), versions in tasks.items():
        target = versions[0].label_column
        try:
            rows = read(RowSpec([ids, target], [target], target=target.name, may_keep=(ids.name,)))
            fitting[is_number] = _values(rows, ids.name, versions, is_only_task=len(tasks) == 1)
        except RowsError as error:
            errors.append(str(error))
    if not fitting:
        raise RowsError(" For another version: ".join(dict.fromkeys(errors)))
    values, warnings = fitting[min(fitting)]
    if len(fitting) > 1:
        warnings.append(
            "These labels could be classes or numbers, and were stored as classes. A version that "
            "predicts a number uses them only for an id that has no number."
        )
    return values, warnings


def _values(
    rows: ParsedRows, id_column: str, baselines: list[Baseline], *, is_only_task: bool
) -> tuple[dict[str, str | float], list[str]]:
    """Any of these versions may know the class. Beside another task, one must."""
    first, name, new = baselines[0], baselines[0].target.name, list[str]()
    if id_column not in rows.kept:
        raise RowsError(f"The rows lack {quote(id_column)}, the monitor's `id_column`.")

    @cache
    def value_of(cell: str | float) -> str | float:
        for baseline in baselines:
            if not (spellings := baseline.target.spellings):
                if abs(float(cell) - baseline.centre) < FARTHEST * baseline.scale:
                    return float(cell)
            elif (index := baseline.target.class_index(str(cell))) is not None:
                return spellings[index]
        if first.target.spellings and is_only_task:
            new.append(cell if isinstance(cell, str) else str(cell).removesuffix(".0"))
            return new[-1]
        if known := first.target.spellings:
            raise RowsError(
                f"{quote(cell)} is no class of the model, which knows {listing(known)}."
            )
        raise RowsError(f"{cell:g} is too far from any value in training to be true.")

    values: dict[str, str | float] = {}
    cells = shown_cells(rows.table.values[name], first.label_column)
    for number, (sent, cell) in enumerate(zip(rows.kept[id_column], cells, strict=True), 1):
        if cell is None:
            continue
        if (row_id := id_text(sent)) is None:
            raise RowsError(f"Row {number} has no {quote(id_column)}. Each label needs its id.")
        try:
            value = value_of(cell)
        except RowsError as error:
            raise RowsError(f"Row {number}, column {quote(name)}: {error}") from None
        if values.setdefault(row_id, value) != value:
            raise RowsError(f"Row {number} gives id {quote(row_id)} a second label. Send one.")
    n_blank = cells.count(None)
    blanks = [left_out(n_blank, f"no {quote(name)}")] if n_blank else []
    unknown = set(new)
    n_new = sum(value in unknown for value in values.values())
    n_rows = max(len(values), 2 * _FEWEST_TO_REFUSE - 1)
    of_new = new_class_warnings(first.target, new, n_new, n_rows)
    return values, [*rows.table.warnings, *blanks, *of_new]


def relabeller(baselines: list[Baseline]) -> Callable[[Labels, Labels], Labels]:
    """Takes an id's old and new labels. Those of another target or task are not replaced."""

    @cache
    def knowing(label: LabelCell) -> list[Baseline]:
        return [baseline for baseline in baselines if _truth(baseline, label) is not None]

    @cache
    def are_rivals(one: LabelCell, other: LabelCell) -> bool:
        return not (knowing(one) and knowing(other)) or any(
            a.shares_labels(b) for a in knowing(one) for b in knowing(other) if a.target.classes
        )

    def replaces(new: LabelCell, old: LabelCell) -> bool:
        if old[0] == _NEW_CLASS:
            return new[0] == old[1] and isinstance(new[1], str)
        is_alike = new[0] == old[0] and isinstance(new[1], str) == isinstance(old[1], str)
        return is_alike and (not isinstance(new[1], str) or are_rivals(new, old))

    def relabel(old: Labels, new: Labels) -> Labels:
        kept = [cell for cell in old if not any(replaces(other, cell) for other in new)]
        return tuple(sorted({*new, *kept}, key=repr)) if kept else new

    return relabel


def label_for(baselines: Iterable[Baseline], labels: Labels) -> str | float | None:
    """The one that the first of these versions can use, or else the next; or else a new class."""
    new = None
    for baseline in baselines:
        is_class = bool(baseline.target.classes)
        for label in sorted(labels, key=lambda label: isinstance(label[1], str) != is_class):
            if _truth(baseline, label) is not None:
                return label[1]
            if is_class and label[0] == baseline.target.name and (_NEW_CLASS, label[0]) in labels:
                new = new or label[1]
    return new


def truths_of(baseline: Baseline, labels: Sequence[Labels | None]) -> Floats:
    """Numbers, or positions in the classes, after which comes a new one. NaN for no label."""

    @cache
    def truth(labels: Labels | None) -> float | None:
        value = label_for([baseline], labels or ())
        if value is None:
            return None
        found = _truth(baseline, (baseline.target.name, value))
        return baseline.target.n_outputs if found is None else found

    return np.array(list(map(truth, labels)), np.float64)


def _truth(baseline: Baseline, label: LabelCell) -> float | None:
    name, value = label
    if name != baseline.target.name:
        return None
    if baseline.target.classes:
        return baseline.target.class_index(str(value))
    return float(value) if not isinstance(value, str) or PLAIN_NUMBER.fullmatch(value) else None
