"""From a table and a question about it to what is learned: target, split and features."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from pydantic import model_validator

from ptarl_core.base.record import Record
from ptarl_core.errors import ConfigError, listing, quote, suggestion
from ptarl_core.preprocessing import splits
from ptarl_core.preprocessing.splits import TRAIN, VALIDATION
from ptarl_core.preprocessing.target import Target, Task, read_target
from ptarl_core.preprocessing.weights import read_weights
from ptarl_core.tables.schema import Column, ColumnType
from ptarl_core.tables.table import Categories, Floats, Indices, Table, Values, is_missing

MIN_ROWS = 10
_MIN_TRAINING_ROWS = 4
_REMEDIES = {
    "text": " To learn from a text's words, name its column in `text_columns`.",
    "identifier": " `column_types` can make an identifier a categorical or numeric feature.",
    "constant": "",
}


class DataConfig(Record):
    """What to predict, from which columns, and how to hold rows out."""

    target: str
    """The column to predict."""
    task: Task | None = None
    """Inferred from the target if left out."""
    split_column: str | None = None
    """A column that holds `train`, `validation` or `test`. The default is a seeded 6:2:2."""
    time_column: str | None = None
    """Split by this column: the oldest 60% of rows train, the newest 20% test."""
    group_column: str | None = None
    """Split so that rows with one value of this column stay together."""
    hold_out_test: bool = True
    """False gives the test rows to training, which leaves validation scores alone to report."""
    column_types: dict[str, ColumnType] = {}
    """Types to use in place of the guessed ones."""
    ignore_columns: list[str] = []
    """Columns to leave out of training."""
    text_columns: list[str] = []
    """Columns of free text, to learn from by their words and phrases."""
    weight_column: str | None = None
    """A column of numbers that say how much each row counts, in training and in the scores."""

    @model_validator(mode="after")
    def _one_split(self) -> Self:
        if len(self._split_columns) > 1:
            raise ValueError("Give only one of split_column, time_column and group_column.")
        if self.target in (*self._split_columns, *self.ignore_columns):
            raise ValueError(f"The target {quote(self.target)} cannot be ignored or split by.")
        if self.weight_column in (self.target, self.split_column or self.target):
            raise ValueError(f"`weight_column`: {quote(self.weight_column)} has another use.")
        taken = {*self.deciding_columns(), *self.ignore_columns}
        if both := [name for name in self.text_columns if name in taken]:
            raise ValueError(f"`text_columns`: {listing(both)} has another use, or is ignored.")
        return self

    @property
    def _split_columns(self) -> list[str]:
        named = (self.split_column, self.time_column, self.group_column)
        return [name for name in named if name is not None]

    def check_names(self, names: list[str]) -> None:
        named: dict[str, Sequence[str | None]] = {
            "target": [self.target],
            "split_column": [self.split_column],
            "time_column": [self.time_column],
            "group_column": [self.group_column],
            "column_types": list(self.column_types),
            "ignore_columns": self.ignore_columns,
            "text_columns": self.text_columns,
            "weight_column": [self.weight_column],
        }
        known = {None, *names}
        for option, given in named.items():
            if unknown := [str(name) for name in given if name not in known]:
                raise ConfigError(
                    f"`{option}`: the table has no column {quote(unknown[0])}. "
                    + suggestion(unknown[0], names)
                )

    def reason_to_ignore(self, column: Column) -> str | None:
        if column.name in self.ignore_columns:
            return "requested"
        if column.name in (self.split_column, self.group_column):
            return "split"
        if column.name == self.weight_column:
            return "weight"
        if column.name in self.text_columns:
            return None
        return column.type if column.type in ("text", "identifier") else None

    def deciding_columns(self) -> list[str]:
        """The columns that settle the task, the split and the weights."""
        weights = [] if self.weight_column is None else [self.weight_column]
        return list(dict.fromkeys([self.target, *self._split_columns, *weights]))

    def needed_columns(self, columns: list[Column]) -> list[str]:
        usable = [column.name for column in columns if not self.reason_to_ignore(column)]
        return list(dict.fromkeys([*self.deciding_columns(), *usable]))


class IgnoredColumn(Record):
    name: str
    reason: str
    """`identifier`, `text`, `constant`, `split`, `weight` or `requested`."""


@dataclass(frozen=True)
class Plan:
    target: Target
    y: np.ndarray
    """A number or a class index for every row of the table; 0 for rows with no target."""
    rows: dict[str, Indices]
    """The rows of `train`, `validation` and `test`."""
    features: list[str]
    ignored: list[IgnoredColumn]
    warnings: list[str]
    weights: Floats | None = None
    """For every row of the table. Those of the labelled rows have a mean of 1."""

    def labelled_rows(self) -> Indices:
        return np.sort(np.concatenate(list(self.rows.values())))

    def weights_of(self, rows: Indices) -> Floats | None:
        return None if self.weights is None else self.weights[rows]

    def sample(self, part: str, n_rows: int) -> Indices:
        """Always in one order, so that a smaller sample is the start of a larger one."""
        return np.random.default_rng(0).permutation(self.rows[part])[:n_rows]


def make_plan(table: Table, config: DataConfig, seed: int) -> Plan:
    """Raises ConfigError for whatever would keep this table from training.

    A feature that `table` has not loaded is taken to vary.
    """
    config.check_names([column.name for column in table.columns])
    values = table.values[config.target]
    labelled = np.flatnonzero(~is_missing(values))
    n_unlabelled, n_weightless, weights = table.n_rows - len(labelled), 0, None
    if config.weight_column is not None and len(labelled):
        weights = read_weights(table, config.weight_column, labelled)
        n_weightless, labelled = int((weights[labelled] == 0).sum()), np.flatnonzero(weights)
        weights /= weights[labelled].mean()
    if len(labelled) < MIN_ROWS:
        weighed = " and a weight above 0" if n_weightless else ""
        raise ConfigError(
            f"Too few rows: training needs at least {MIN_ROWS} with a class or value of "
            f"{quote(config.target)}{weighed}, and the table has {len(labelled)}."
        )
    target, labels, warnings = read_target(
        table.column(config.target), values[labelled], config.task
    )
    if n_unlabelled:
        warnings.append(f"{n_unlabelled} rows have no {quote(target.name)} and were left out.")
    if n_weightless:
        warnings.append(f"{n_weightless} rows have a weight of 0 and were left out.")
    y: np.ndarray = np.zeros(table.n_rows, labels.dtype)
    y[labelled] = labels

    parts = _split(table, config, labelled, labels if target.classes else None, seed)
    if not config.hold_out_test:
        # By time, the newest rows stay the ones held out.
        moved = (
            [TRAIN, TRAIN, VALIDATION]
            if config.time_column is not None
            else [TRAIN, VALIDATION, TRAIN]
        )
        parts = np.array(moved)[parts]
    rows = {part: labelled[parts == number] for number, part in enumerate(splits.PARTS)}
    warnings += _check_split(rows, target, y)
    features, ignored = _choose_features(table, config, rows["train"])
    if guessed := [item for item in ignored if item.reason in _REMEDIES]:
        shown = ", ".join(f"{quote(item.name)} ({item.reason})" for item in guessed[:20])
        remedies = "".join(dict.fromkeys(_REMEDIES[item.reason] for item in guessed))
        more = ", ..." if guessed[20:] else ""
        warnings.append(f"These columns are left out of training: {shown}{more}.{remedies}")
    if not features:
        raise ConfigError(
            "No column is left to learn from. "
            + (warnings[-1] if guessed else "Add one, or take one out of `ignore_columns`.")
        )
    return Plan(target, y, rows, features, ignored, warnings, weights)


def _split(
    table: Table,
    config: DataConfig,
    labelled: Indices,
    classes: Floats | Indices | None,
    seed: int,
) -> Indices:
    if (name := config.split_column) is not None:
        return splits.stated_split(name, table.values[name][labelled])
    if (name := config.time_column) is not None:
        return splits.time_split(name, table.values[name][labelled])
    if (name := config.group_column) is not None:
        return splits.group_split(name, table.values[name][labelled], seed)
    strata = None if classes is None else classes.astype(np.int64)
    return splits.random_split(len(labelled), strata, seed)


def _check_split(rows: dict[str, Indices], target: Target, y: Floats | Indices) -> list[str]:
    if len(rows["train"]) < _MIN_TRAINING_ROWS or not len(rows["validation"]):
        raise ConfigError(
            f"Too few rows: the split leaves {len(rows['train'])} to train and "
            f"{len(rows['validation'])} for validation, and needs {_MIN_TRAINING_ROWS} and 1."
        )
    seen = set(np.unique(y[rows["train"]]).tolist())
    if len(seen) == 1:
        raise ConfigError(
            f"The training rows have only one value of {quote(target.name)}. Split another way."
        )
    unseen = [label for index, label in enumerate(target.spellings or []) if index not in seen]
    return [f"No training row has these classes: {listing(unseen)}."] if unseen else []


def _choose_features(
    table: Table, config: DataConfig, training_rows: Indices
) -> tuple[list[str], list[IgnoredColumn]]:
    features, ignored = [], []
    for column in table.columns:
        if column.name == config.target:
            continue
        reason = config.reason_to_ignore(column)
        if column.name in config.text_columns and column.type in ("numeric", "datetime"):
            raise ConfigError(
                f"`text_columns`: column {quote(column.name)} is {column.type}. Take it out, or "
                "make it text in `column_types`."
            )
        values = table.values.get(column.name)
        if not reason and values is not None and _is_constant(values[training_rows]):
            reason = "constant"
        if reason:
            ignored.append(IgnoredColumn(name=column.name, reason=reason))
        else:
            features.append(column.name)
    return features, ignored


def _is_constant(values: Values) -> bool:
    cells = values.codes if isinstance(values, Categories) else values
    return bool((cells == cells[0]).all() or is_missing(values).all())
