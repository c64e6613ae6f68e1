"""The target column: which task it poses, and its values as a network learns them."""

import re
from typing import Literal

import numpy as np

from ptarl_core.base.record import Record
from ptarl_core.errors import ConfigError, RowsError, listing, quote
from ptarl_core.preprocessing.features import meaning
from ptarl_core.tables.cells.labels import loosely, respellings
from ptarl_core.tables.schema import Column
from ptarl_core.tables.table import Categories, Floats, Indices, Values

Task = Literal["binary", "multiclass", "regression"]
Label = bool | int | float | str

MAX_CLASSES = 10_000
_FEW_VALUES = 10
_THIN_TAIL = 0.02  # of the rows, at a count's greatest value
_NAMED_AS_CLASS = re.compile(
    r"\b(class|label|type|category|code|id|group|cluster|segment|status|state|stage|level|grade|"
    r"rating|stars?|score|quality|rank|tier|severity|priority|satisfaction)\b"
)
_NAMED_AS_COUNT = re.compile(
    r"^(n|nb|num|number|no of) \w|\b(count|cnt|qty|quantity|visits|claims|children|kids|goals|"
    r"orders|purchases|calls|defects|accidents|stays|units|items)$"
)


class Target(Record):
    name: str
    task: Task
    classes: list[Label] | None = None
    spellings: list[str] | None = None
    """Each class as text, the way the table writes it."""

    @property
    def n_outputs(self) -> int:
        return len(self.classes) if self.classes else 1

    def class_index(self, label: str) -> int | None:
        """The class that is spelled so, or else means the same, as 3.0 does 3."""
        spellings = self.spellings or []
        if label in spellings:
            return spellings.index(label)
        wanted = meaning(loosely(label))
        return next((i for i, x in enumerate(spellings) if meaning(loosely(x)) == wanted), None)

    def expected_values(self, probabilities: Floats | None) -> Floats | None:
        """Where the classes are numbers, each row's mean of them."""
        if probabilities is None or not self.classes or isinstance(self.classes[0], str | bool):
            return None
        labels = self.label_array()
        return None if labels.dtype == object else (probabilities * labels).sum(axis=1)

    def label_array(self) -> np.ndarray:
        """The classes in their own type; as text (dtype object) if no machine type holds them."""
        labels = np.array(self.classes)
        is_exact = labels.dtype.kind in "bif" and labels.tolist() == self.classes
        return labels if is_exact else np.array(self.spellings, object)


def read_target(
    column: Column, values: Values, task: Task | None
) -> tuple[Target, Floats | Indices, list[str]]:
    """The target, each row's number or class index, and warnings. `values` has none missing."""
    name = quote(column.name)
    if column.type == "datetime":
        raise ConfigError(f"The target {name} holds dates. Choose a column of numbers or classes.")
    if isinstance(values, Categories):
        if task == "regression":
            raise ConfigError(
                f"Regression needs numbers, and the target {name} is {column.type}, with values "
                f"such as {listing(values.labels, 3)}. Leave `task` out, or set its type to "
                "numeric in `column_types`."
            )
        classes, spellings, y = _text_classes(column, values)
    else:
        distinct, y, counts = np.unique(values, return_inverse=True, return_counts=True)
        guess = task or _task_of_numbers(column.name, distinct, counts)
        if len(distinct) > 1 and guess == "regression":
            return Target(name=column.name, task="regression"), values, []
        classes = [int(value) if column.integer else float(value) for value in distinct]
        spellings = [str(label) for label in classes]

    counts = np.bincount(y)
    _check_classes(name, spellings, len(y), task)
    warnings = []
    if task is None and column.type == "numeric" and len(classes) > 2:
        warnings.append(
            f"The target {name} holds {len(classes)} whole numbers, which were taken as classes. "
            'If they are quantities, set `task` to "regression".'
        )
    if lone := [spellings[index] for index in np.flatnonzero(counts == 1)]:
        warnings.append(f"These classes have one row each, too few to learn well: {listing(lone)}.")
    if task is None and "NA" in spellings:
        warnings.append(
            f"'NA' is a class of the target {name}. If it means no value, upload the file with "
            "`missing_values=NA`."
        )
    task = task or ("binary" if len(classes) == 2 else "multiclass")
    return Target(name=column.name, task=task, classes=classes, spellings=spellings), y, warnings


def targets_of(target: Target, values: Values) -> tuple[np.ndarray, list[str]]:
    """Each row's number or class index, with a warning of classes that the model does not know.

    Those have the index after its last. `values` has none missing.
    """
    if not target.spellings:
        return np.asarray(values), []
    if isinstance(values, Categories):
        used, codes = np.unique(values.codes, return_inverse=True)
        labels = [values.labels[code] for code in used]
    else:
        distinct, codes = np.unique(values, return_inverse=True)
        labels = [str(value).removesuffix(".0") for value in distinct.tolist()]
    found = [target.class_index(label) for label in labels]
    y = np.array([target.n_outputs if index is None else index for index in found])[codes]
    unknown = [label for label, index in zip(labels, found, strict=True) if index is None]
    return y, new_class_warnings(target, unknown, int((y == target.n_outputs).sum()), len(y))


def new_class_warnings(target: Target, labels: list[str], n_new: int, n_rows: int) -> list[str]:
    """If most rows have one, the classes are likelier spelled another way than new."""
    if not n_new:
        return []
    told = (
        f"The target {quote(target.name)} has {listing(labels)}, and the model knows only "
        f"{listing(target.spellings or [])}."
    )
    if 2 * n_new > n_rows:
        raise RowsError(f"{told} Most rows are such. Spell them as it does, or train again.")
    rows = "That row counts as an error" if n_new == 1 else f"Those {n_new} rows count as errors"
    return [f"{told} {rows}."]


def _text_classes(column: Column, values: Categories) -> tuple[list[Label], list[str], Indices]:
    def label_of(text: str) -> Label:
        if column.boolean:
            return text.lower() == "true"
        return int(text) if column.integer else text

    used = np.flatnonzero(values.counts())
    common = respellings(dict(zip(values.labels, values.counts().tolist(), strict=True)))
    texts = [common.get(values.labels[code], values.labels[code]) for code in used]
    labels = [label_of(text) for text in texts]
    spelling = dict(zip(labels, texts, strict=True))
    classes = sorted(spelling)
    position = {label: index for index, label in enumerate(classes)}
    class_of_code = np.zeros(len(values.labels), np.int64)
    class_of_code[used] = [position[label] for label in labels]
    return classes, [spelling[label] for label in classes], class_of_code[values.codes]


def _task_of_numbers(name: str, distinct: Floats, counts: Indices) -> Task:
    if len(distinct) == 2:
        return "binary"
    if (distinct != np.round(distinct)).any() or counts.mean() < 3:
        return "regression"
    if distinct[0] >= 0 and _is_count(name, distinct, counts):
        return "regression"
    # Many classes numbered 0, 1, 2, ... give themselves away by their even sizes.
    numbered = distinct[0] in (0, 1) and distinct[-1] - distinct[0] == len(distinct) - 1
    even = counts.min() >= 5 and counts.max() <= 1.1 * counts.min()
    return "multiclass" if len(distinct) <= _FEW_VALUES or (numbered and even) else "regression"


def _is_count(name: str, distinct: Floats, counts: Indices) -> bool:
    """A count has one peak and then thins out. A rating has a last step, and codes no order."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W\d_]+", " ", name).lower().strip()
    if _NAMED_AS_COUNT.search(words) or _NAMED_AS_CLASS.search(words):
        return bool(_NAMED_AS_COUNT.search(words))
    peak = 1 + int(counts[1:].argmax())
    away = np.diff(counts) * np.where(np.arange(len(counts) - 1) < peak, -1, 1)
    is_bump = (away > 3 * np.sqrt(counts[1:] + counts[:-1]))[1:]  # zeros may have their own peak
    return bool(
        (distinct[0] == 0 or (distinct[0] == 1 and len(distinct) > 5))
        and distinct[2] - distinct[0] == 2
        and 2 * counts.argmax() < len(distinct) - 1
        and not is_bump.any()
        and counts[-1] <= max(_THIN_TAIL * counts.sum(), min(2, counts.max() / 10))
    )


def _check_classes(name: str, spellings: list[str], n_rows: int, task: Task | None) -> None:
    n_classes = len(spellings)
    if n_classes == 1:
        raise ConfigError(
            f"The target {name} has only one value, {quote(spellings[0])}. "
            "A model needs rows of at least two classes or values."
        )
    if task == "binary" and n_classes != 2:
        raise ConfigError(
            f"A binary task needs two classes, and the target {name} has {n_classes}: "
            f"{listing(spellings)}. Leave `task` out, or choose another."
        )
    if n_classes > min(MAX_CLASSES, 0.8 * n_rows):
        raise ConfigError(
            f"The target {name} has {n_classes} different values in {n_rows} rows, too many to be "
            f"classes (classes must repeat, and there can be {MAX_CLASSES} at most). If they are "
            'continuous, set its type to numeric in `column_types` and `task` to "regression".'
        )
