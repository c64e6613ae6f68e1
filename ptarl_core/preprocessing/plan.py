"""From a table and a question about it to what is learned: target, split and features."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

import numpy as np
from pydantic import model_validator

from ptarl_core.base.record import Record
from ptarl_core.errors import ConfigError, counted, left_out, listing, quote, suggestion
from ptarl_core.preprocessing import splits
from ptarl_core.preprocessing.splits import TEST, TRAIN, VALIDATION, DataSplit
from ptarl_core.preprocessing.target import Target, Task, read_target
from ptarl_core.preprocessing.weights import read_weights
from ptarl_core.tables.schema import Column, ColumnProfile, ColumnType
from ptarl_core.tables.table import Categories, Floats, Indices, Table, Values, is_missing

MIN_ROWS = 10
_MIN_TRAINING_ROWS = 4
_REMEDIES = {
    "identifier": " `column_types` can make an identifier a categorical or numeric feature.",
    "constant": "",
    "unlogged": " A monitor logs only the columns that its model used.",
}
_IF_UNLOGGED = {
    "weight_column": "each has the mean weight",
    "split_column": "they were dealt to the three parts at random",
    "time_column": "they count as the latest, in their order",
    "group_column": "each counts as an entity of its own, which flatters the scores if it is not",
}
_AT_RANDOM = DataSplit(by="random", column=None, reason="Rows were held out at random, as asked.")
_AS_NAMED = {
    "column": "Column {} says which rows are held out.",
    "time": "Column {} orders the rows in time, so the model is scored on the latest rows, as "
    "predicted from those before them.",
    "group": "Column {} names an entity. The next rows may be of new or of known ones, so the "
    "model has a score for each.",
}
_TIME_BLOCKS = 100


class DataConfig(Record):
    """What to predict, from which columns, and how to hold rows out."""

    target: str
    """The column to predict."""
    task: Task | None = None
    """Inferred from the target if left out."""
    split_by: Literal["auto", "random"] = "auto"
    """`auto` holds out the latest rows or whole entities where the table has such columns, and
    keeps copies of a row together. `random` holds out rows at random, whatever they are."""
    split_column: str | None = None
    """A column that holds `train`, `validation` or `test`."""
    time_column: str | None = None
    """Score the model on the latest rows by this column, as predicted from those before them."""
    group_column: str | None = None
    """A column that names an entity. Rows with one value of it are held out together."""
    hold_out_test: bool = True
    """False gives the test rows to training, which leaves validation scores alone to report."""
    column_types: dict[str, ColumnType] = {}
    """Types to use in place of the guessed ones."""
    ignore_columns: list[str] = []
    """Columns to leave out of training."""
    text_columns: list[str] = []
    """Columns to learn from by their words and phrases, in any case. Other columns of free text
    are used where they lower the out-of-fold loss."""
    weight_column: str | None = None
    """A column of numbers that say how much each row counts, in training and in the scores."""

    @model_validator(mode="after")
    def _one_split(self) -> Self:
        if len(self._split_columns) > 1:
            raise ValueError("Give only one of split_column, time_column and group_column.")
        if self._split_columns and self.split_by == "random":
            raise ValueError(
                '`split_by: "random"` takes no split_column, time_column or group_column.'
            )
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
        return column.type if column.type == "identifier" else "unlogged" * column.optional or None

    def deciding_columns(self) -> list[str]:
        """The columns that settle the task, the split and the weights."""
        weights = [] if self.weight_column is None else [self.weight_column]
        return list(dict.fromkeys([self.target, *self._split_columns, *weights]))

    def needed_columns(self, columns: list[ColumnProfile], n_rows: int) -> list[str]:
        """With those that are no features, but may show the table's structure."""
        usable = [
            column.name
            for column in columns
            if not self.reason_to_ignore(column)
            or (column.type != "text" and column.n_distinct + column.n_missing < n_rows)
            or column.type == "datetime"
        ]
        return list(dict.fromkeys([*self.deciding_columns(), *usable]))


class IgnoredColumn(Record):
    name: str
    reason: str
    """`identifier`, `text`, `constant`, `split`, `weight`, `unlogged` or `requested`."""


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
    seed: int = 0
    target_warnings: list[str] = field(default_factory=list)
    """Those of `warnings` that hold under any split."""
    split: DataSplit = field(default_factory=lambda: _AT_RANDOM)
    entity: str | None = None
    """A column whose values are ids, and never sizes."""
    copies: Indices | None = None
    """Like the rest, for every row: a number that copies of a row share."""
    blocks: Indices | None = None
    """A number that the rows share which are not independent, and so are held out together."""
    times: Floats | None = None
    periods: Indices | None = None
    """0 for the rows that every backtest learns from, and then each backtest's number."""
    changed_at: int = 0
    """The row from which a join's newest rows are unlike the others. The scores are of those."""
    older_weight: float = 1.0
    """What a row before it counts for in training."""

    def labelled_rows(self) -> Indices:
        return np.sort(np.concatenate(list(self.rows.values())))

    def weights_of(self, rows: Indices) -> Floats | None:
        return None if self.weights is None else self.weights[rows]

    def learning_weights(self, rows: Indices) -> Floats | None:
        """`weights_of`, with less for the rows before a change. Their mean stays about 1."""
        if self.older_weight == 1:
            return self.weights_of(rows)
        mean = 1 - (1 - self.older_weight) * self.changed_at / len(self.y)
        recency = np.where(rows < self.changed_at, self.older_weight, 1) / mean
        return recency if self.weights is None else recency * self.weights[rows]

    def sample(self, part: str, n_rows: int) -> Indices:
        """Always in one order, so that a smaller sample is the start of a larger one."""
        return np.random.default_rng(0).permutation(self.rows[part])[:n_rows]


def make_plan(table: Table, config: DataConfig, seed: int) -> Plan:
    """Raises ConfigError for whatever would keep this table from training.

    A feature that `table` has not loaded is taken to vary, and free text to be of use.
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
        warnings.append(left_out(n_unlabelled, f"no {quote(target.name)}"))
    if n_weightless:
        warnings.append(left_out(n_weightless, "a weight of 0"))
    for option, effect in _IF_UNLOGGED.items():
        is_unlogged = (name := getattr(config, option)) and table.column(name).optional
        if is_unlogged and (n := int(is_missing(table.values[name][labelled]).sum())):
            warnings.append(f"{counted(n, 'row')} came with no {quote(name)}, so {effect}.")
    y: np.ndarray = np.zeros(table.n_rows, labels.dtype)
    y[labelled] = labels

    plan = Plan(target, y, {"train": labelled}, [], [], [], weights, seed, warnings)
    named = {
        "column": config.split_column,
        "time": config.time_column,
        "group": config.group_column,
    }
    splits_named = [named_split(by, name) for by, name in named.items() if name is not None]
    return split_again(plan, table, config, [*splits_named, _AT_RANDOM][0], config.group_column)


def named_split(by: Any, column: str) -> DataSplit:
    return DataSplit(by=by, column=column, reason=_AS_NAMED[by].format(quote(column)))


def split_again(
    plan: Plan,
    table: Table,
    config: DataConfig,
    split: DataSplit,
    entity: str | None = None,
    aliases: Sequence[str] = (),
) -> Plan:
    """The same target under another split. `aliases` only name the entity again."""
    labelled = plan.labelled_rows()
    parts, structure = _split(plan, table, config, split)
    if not config.hold_out_test:  # by time, the newest rows stay the ones held out
        parts[parts == TEST] = VALIDATION if split.by == "time" else TRAIN
    rows = {part: labelled[parts == number] for number, part in enumerate(splits.PARTS)}
    warnings = plan.target_warnings + _check_split(rows, plan.target, plan.y)
    hidden = [entity, *aliases] if split.by == "group" else aliases
    features, ignored = _choose_features(
        table, config, labelled if split.by == "time" else rows["train"], hidden
    )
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
    if entity in config.ignore_columns or not (entity and can_name(table.column(entity))):
        entity = None
    columns: dict[str, Any] = {"features": features, "ignored": ignored, "entity": entity}
    return replace(plan, rows=rows, split=split, warnings=warnings, **columns, **structure)


def can_name(column: Column) -> bool:
    """Whether its values could be ids."""
    is_code = column.type == "numeric" and column.integer and not (column.unit or column.grouped)
    return is_code or column.type in ("categorical", "identifier")


def _split(
    plan: Plan, table: Table, config: DataConfig, split: DataSplit
) -> tuple[Indices, dict[str, Any]]:
    """The labelled rows' parts, and fields of the plan."""
    labelled, seed, name = plan.labelled_rows(), plan.seed, split.column or ""
    y, has_classes = plan.y[labelled], plan.target.classes is not None

    def of_table(values: np.ndarray) -> np.ndarray:
        spread = np.zeros(table.n_rows, values.dtype)
        spread[labelled] = values
        return spread

    values = table.values[name or config.target][labelled]
    is_optional = bool(name) and table.column(name).optional
    if split.by == "column":
        values = splits.with_unlogged_parts(values, seed) if is_optional else values
        return splits.stated_split(name, values), {}
    if split.by == "time":
        values = splits.with_unlogged_times(values) if is_optional else values
        times = splits.times_of(name, values, may_lack=not config.time_column)
        periods = splits.periods_of(name, times)
        blocks = np.searchsorted(np.sort(times), times) * _TIME_BLOCKS // len(times)
        structure = {"times": times, "periods": periods, "blocks": blocks}
        parts = np.array([TRAIN, VALIDATION, VALIDATION, TEST])[periods]
        return parts, {key: of_table(values) for key, values in structure.items()}
    if split.by == "group":
        blocks = splits.groups_of(name, values, may_lack=is_optional or not config.group_column)
    elif plan.copies is None:
        return splits.random_split(len(y), y if has_classes else None, seed), {}
    else:
        blocks = plan.copies[labelled]
    return splits.block_split(y, blocks, seed, has_classes=has_classes), {
        "blocks": of_table(blocks)
    }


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
    table: Table, config: DataConfig, training_rows: Indices, hidden: Sequence[str | None]
) -> tuple[list[str], list[IgnoredColumn]]:
    features, ignored = [], []
    for column in table.columns:
        if column.name == config.target:
            continue
        reason = config.reason_to_ignore(column)
        if column.name in hidden and reason != "requested":
            reason = "split"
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
