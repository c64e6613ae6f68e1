"""What the callers of one model would meet in another.

The same job on newer rows gives other numbers, and that is no difference. What counts is what
callers must send, and what an answer means.
"""

import math
import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ptarl_core.errors import listing, quote
from ptarl_core.model.file import Model
from ptarl_core.model.manifest import Spec
from ptarl_core.model.reference import ColumnReference
from ptarl_core.preprocessing.features import FIRST_CATEGORY, OTHER
from ptarl_core.preprocessing.target import Target
from ptarl_core.tables.cells.text import PLAIN_NUMBER
from ptarl_core.tables.files.names import match_names
from ptarl_core.tables.schema import Column
from ptarl_core.tables.table import Categories

_OTHER_SCALE = 5  # times as large or as small, which newer rows seldom are and other units often
_SURELY_SEEN = 10  # rows, at which a category is not absent by chance
_NOTABLE_SHARE = 0.02
_NOTABLE_MOVE = 0.05  # of a threshold that follows the data


class Change(NamedTuple):
    text: str
    """A sentence that lacks its subject, the new model."""
    breaks_callers: bool = True


def differences(old: Model, new: Model) -> list[Change]:
    return [*_of_answers(old, new), *_of_columns(old, new)]


def _of_answers(old: Model, new: Model) -> Iterator[Change]:
    before, after = old.predictor.spec, new.predictor.spec
    if after.target.name != before.target.name:
        yield Change(f"predicts {quote(after.target.name)}, not {quote(before.target.name)}.")
    if after.target.task != before.target.task:
        yield Change(f"has the task {after.target.task}, not {before.target.task}.")
    if before.target.classes and after.target.classes:
        if changes := _class_changes(before.target, after.target):
            yield Change(f"has other classes: it {changes}.")
        elif after.target.task == "binary":
            yield from _of_decisions(before, after)
    elif after.target.task == before.target.task:
        if _statistic(after) != _statistic(before):
            yield Change(f"predicts {_statistic(after)}, not {_statistic(before)}.")
        if (unit := after.label_column.unit) != (was := before.label_column.unit):
            yield Change(f"answers in {unit or 'no unit'}, not in {was or 'no unit'}.")
        elif size := _rescaled(_errors(old), _errors(new)):
            yield Change(f"has learned a target {size}, as if in another unit.")
    if _weighing(after) != _weighing(before):
        yield Change(f"weighs {_weighing(after)}, not {_weighing(before)}.")
    if old.card.n_prototypes and not new.card.n_prototypes:
        yield Change("has no prototypes, so it refuses `coordinates` and `segment`.")


def _class_changes(old: Target, new: Target) -> str | None:
    before, after = ({repr(x): x for x in t.classes or []} for t in (old, new))  # since 1 == True
    changes = {
        "gains": [label for key, label in after.items() if key not in before],
        "loses": [label for key, label in before.items() if key not in after],
    }
    if told := [f"{verb} {listing(labels)}" for verb, labels in changes.items() if labels]:
        return " and ".join(told)
    if list(before) != list(after):
        return "orders them otherwise"
    return f"spells them {listing(new.spellings or [])}" if old.spellings != new.spellings else None


def _of_decisions(old: Spec, new: Spec) -> Iterator[Change]:
    classes = new.target.classes or []
    if new.positive != old.positive:
        now, was = (listing([classes[spec.positive]]) for spec in (new, old))
        yield Change(f"has the positive class {now}, not {was}.")
    before, after = (0.5 if spec.threshold is None else spec.threshold for spec in (old, new))
    (old_rule, old_text), (new_rule, new_text) = _decision(old), _decision(new)
    is_same_rule = old_rule is not None and old_rule == new_rule
    if abs(after - before) > _NOTABLE_MOVE if is_same_rule else not math.isclose(after, before):
        text = f"has the threshold {after:.4g}{new_text}, not {before:.4g}{old_text}."
        yield Change(text, breaks_callers=not is_same_rule)


def _decision(spec: Spec) -> tuple[str | None, str]:
    """The rule by which its threshold follows the data, if it does; and the same in words."""
    if costs := spec.config.costs:
        alarm, miss = costs.false_positive, costs.false_negative
        words = f" (by costs of {alarm:g} for a false positive and {miss:g} for a false negative)"
        return f"{alarm / miss:.9g}", words
    return ("tuned", " (tuned)") if spec.config.tune_threshold else (None, "")


def _statistic(spec: Spec) -> str:
    if spec.config.loss == "quantile":
        return f"the {spec.config.quantile_level:g} quantile"
    return "the geometric mean" if spec.config.loss == "log" else "the mean"


def _weighing(spec: Spec) -> str:
    column = spec.config.weight_column
    rows = f"rows by {quote(column)}" if column else "rows alike"
    return f"classes alike and their {rows}" if spec.config.class_weight else rows


def _errors(model: Model) -> list[float]:
    """The model's own and a constant's, which both grow with the target's unit."""
    scores = model.card.metrics
    return [(metrics or {}).get("mae") or 0.0 for metrics in (scores.test_baseline, scores.test)]


def _of_columns(old: Model, new: Model) -> Iterator[Change]:
    before, after = ({c.name: c for c in model.predictor.features} for model in (old, new))
    for name in [name for name, column in after.items() if column.optional]:
        del after[name]  # an entity's id, which may be sent in any form or not at all
        before.pop(name, None)
    names = match_names(list(after), before)
    if added := [name for name in after if name not in names]:
        yield Change(f"needs columns that callers may not send: {listing(added, 20)}.")
    used = set(names.values())
    if dropped := [name for name in before if name not in used]:
        yield Change(f"does not use the columns {listing(dropped, 20)}.", False)
    elif not added and [names[name] for name in after] != list(before):
        yield Change("has its columns in another order, for values sent with no names.", False)
    summaries = [
        {c.name: c for c in m.reference.columns} if m.reference else {} for m in (old, new)
    ]
    for name, old_name in names.items():
        old_summary, summary = summaries[0].get(old_name), summaries[1].get(name)
        if reading := _other_reading(before[old_name], after[name]):
            yield Change(f"reads {quote(name)} {reading}.")
        elif after[name].type == "categorical":
            if lost := _lost_categories(old, new, old_summary, old_name, name):
                yield Change(f"does not know these categories of {quote(name)}: {listing(lost)}.")
        elif after[name].type == "numeric" and (
            size := _rescaled(_sizes(old_summary), _sizes(summary))
        ):
            yield Change(f"has learned {quote(name)} {size}, as if in another unit.")


def _other_reading(old: Column, new: Column) -> str | None:
    """What is told from the cells, such as a date's order, matters only if callers relied on it."""
    if (old.type, old.unit) != (new.type, new.unit) or (
        old.date_order not in (None, "ymd", new.date_order)
        or old.duration_form not in (None, new.duration_form)
    ):
        return f"as {_kind(new)}, not as {_kind(old)}"
    if old.decimal != new.decimal and (old.grouped or not old.integer):
        return f"with the decimal mark {quote(new.decimal)}, not {quote(old.decimal)}"
    markers = [x for x in old.missing_values if PLAIN_NUMBER.fullmatch(x)]
    if lost := [marker for marker in markers if marker not in new.missing_values]:
        return f"with {listing(lost)} as a value, not as missing"
    return None


def _kind(column: Column) -> str:
    spelling = column.duration_form or column.unit or column.date_order
    return f"{column.type} ({spelling})" if spelling else column.type


def _lost_categories(
    old: Model, new: Model, summary: ColumnReference | None, old_name: str, name: str
) -> list[str]:
    """Those that were respelled or are gone. A rare one comes and goes with the rows."""
    before, after = _categories(old, old_name), _categories(new, name)
    is_lost = _is_unknown(new, name, before)
    gained = {_letters(after[i]) for i in np.flatnonzero(_is_unknown(old, old_name, after))}
    counts = np.array(summary.counts[FIRST_CATEGORY:] if summary else [_SURELY_SEEN] * len(before))
    old_rows, new_rows = (model.card.training.n_rows["train"] for model in (old, new))
    is_common = counts * min(1, new_rows / old_rows) >= _SURELY_SEEN
    is_respelled = np.array([_letters(label) in gained for label in before], bool) & (counts > 1)
    is_missed = is_lost & (is_common | is_respelled)
    if counts[is_missed].sum() < _NOTABLE_SHARE * counts.sum():
        # Each may be rare, and yet hardly any be left.
        repeats = counts * min(1, new_rows / old_rows) > 1
        is_most = counts[is_lost & repeats].sum() > max(_SURELY_SEEN, 0.75 * counts[repeats].sum())
        is_missed = is_lost & repeats & is_most
    return [before[i] for i in np.flatnonzero(is_missed)]


def _categories(model: Model, name: str) -> list[str]:
    return next(f.categories for f in model.predictor.encoder.categories if f.column == name)


def _is_unknown(model: Model, name: str, labels: list[str]) -> np.ndarray:
    cells = Categories(np.arange(len(labels), dtype=np.int32), labels)
    return np.asarray(model.predictor.encoder.codes_in(name, cells) == OTHER)


def _letters(label: str) -> str:
    return re.sub(r"[\W_]", "", label.casefold())


def _sizes(summary: ColumnReference | None) -> list[float]:
    """The spread of a column's middle values, and the size of its large and its largest ones."""
    if not summary or not summary.cuts:
        return [0.0] * 3
    cuts, shares = np.array(summary.cuts), np.cumsum(summary.counts) / sum(summary.counts)
    lowest, low, high, highest = cuts[np.searchsorted(shares, [0.02, 0.1, 0.9, 0.98])].tolist()
    return [high - low, max(abs(low), abs(high)), max(abs(lowest), abs(highest))]


def _rescaled(old: list[float], new: list[float]) -> str | None:
    """In words, if every size has changed so."""
    ratios = [b / a for a, b in zip(old, new, strict=True) if a and b]
    if len(ratios) < len(old):
        return None
    if min(ratios) >= _OTHER_SCALE:
        return f"about {float(f'{ratios[0]:.2g}'):g} times as large"
    if max(ratios) <= 1 / _OTHER_SCALE:
        return f"about {float(f'{1 / ratios[0]:.2g}'):g} times as small"
    return None
