"""Finds a column that names an entity: its values repeat, and others are constant within each."""

from dataclasses import dataclass

import numpy as np
from scipy.stats import rankdata

from ptarl_core.config.training import TrainConfig
from ptarl_core.preprocessing.plan import Plan, can_name
from ptarl_core.tables.schema import Column
from ptarl_core.tables.table import Categories, Floats, Indices, Table, Values
from ptarl_core.training.plan.names import ENTITY, KIND, hints_at

_SAMPLE_ROWS = 200_000
_MAX_CANDIDATES = 50
_FEWEST_ENTITIES = 20
_LARGEST_SHARE = 0.25
_LEAST_REPEATS = 0.2  # of the rows, that are not their entity's first
# Scattered through a file, a few values with many rows each are a category.
_FEWEST_SCATTERED, _MOST_ROWS_SCATTERED = 40, 100
_PAIRS_AN_ENTITY, _MAX_PAIRS = 3, 2_000
_NEARLY_ALL = 0.95
_BY_CHANCE = 1e-6
_ROUGH = 0.6


@dataclass(frozen=True)
class Entity:
    column: str
    constants: list[str]
    """The columns that do not vary within one."""
    aliases: list[str]
    """Those of them that only name it again."""


def find_entity(table: Table, plan: Plan, config: TrainConfig, rows: Indices) -> Entity | None:
    """`rows` are in the file's order, with no copies among them."""
    rows = np.sort(np.random.default_rng(0).permutation(rows)[:_SAMPLE_ROWS])
    taken = {config.target, config.weight_column, config.time_column, *config.text_columns}
    typed = {name for name, kind in config.column_types.items() if kind == "numeric"}
    columns = [c for c in table.columns if c.name in table.values and c.name not in taken | typed]
    columns = [c for c in columns if can_name(c) and not hints_at(KIND, c.name)]
    columns.sort(key=lambda column: (not hints_at(ENTITY, column.name), column.type == "numeric"))
    tried = (_as_entity(table, plan, c, rows) for c in columns[:_MAX_CANDIDATES])
    found = [entity for entity in tried if entity]
    return max(found, key=lambda x: (hints_at(ENTITY, x.column), len(x.constants)), default=None)


def _as_entity(table: Table, plan: Plan, column: Column, rows: Indices) -> Entity | None:
    target, y = plan.target.name, plan.y
    cells = _cells(table.values[column.name][rows])
    rows, cells = rows[cells > -np.inf], cells[cells > -np.inf]
    names, firsts, ids, sizes = np.unique(cells, True, True, True)
    n_repeats = len(rows) - len(names)
    if (sizes > 1).sum() < _FEWEST_ENTITIES // 2 or len(names) < _FEWEST_ENTITIES:
        return None
    if sizes.max() > _LARGEST_SHARE * len(rows):  # such as the zeros of an amount
        return None
    is_in_runs = 2 * np.count_nonzero(np.diff(ids) == 0) >= n_repeats
    is_category = len(names) < _FEWEST_SCATTERED or sizes.mean() > _MOST_ROWS_SCATTERED
    is_called_so = hints_at(ENTITY, column.name)
    if (is_category and not is_in_runs) or (
        n_repeats < _LEAST_REPEATS * len(rows) and not is_called_so
    ):
        return None
    is_number = column.type == "numeric" and not is_called_so
    if is_number and not (is_in_runs or _are_codes(names)):
        return None
    means = np.bincount(ids, y[rows] / (np.abs(y).max() or 1)) / sizes
    is_no_size = not is_number or (is_in_runs and _is_rough(means, False))
    one, other = rows[_pairs(ids, sizes)]
    constants, aliases = [], []
    for name in (*plan.features, target):
        values = table.values[name]
        if name == column.name or not _is_constant(_cells(values[one]), _cells(values[other])):
            continue
        of_each = _cells(values[rows[firsts]])
        if can_name(table.column(name)) and len(np.unique(of_each)) >= _NEARLY_ALL * len(names):
            aliases += [name] * (name != target and _is_label(table.column(name)))
        elif is_no_size or _is_rough(of_each, isinstance(values, Categories)):
            constants.append(name)
    evidence = len(constants) + (target in constants) + is_in_runs
    return (
        Entity(column.name, constants, aliases)
        if is_called_so or (constants and evidence > 1)
        else None
    )


def _is_label(column: Column) -> bool:
    return column.type != "numeric" or hints_at(ENTITY, column.name)


def _cells(values: Values) -> Floats:
    """As numbers that are equal where the cells are. A missing cell is minus infinity."""
    if isinstance(values, Categories):
        return np.where(values.codes < 0, -np.inf, values.codes)
    return np.where(np.isnan(values), -np.inf, values)


def _are_codes(names: Floats) -> bool:
    """They count up with few gaps, or are long and all of one length."""
    is_dense = 2 * len(names) > names[-1] - names[0]
    return names[0] >= 0 and (
        is_dense or 4 <= int(np.log10(names[0] + 0.5)) == int(np.log10(names[-1]))
    )


def _pairs(ids: Indices, sizes: Indices) -> Indices:
    """(2, n): places of two rows of one entity. A large entity counts no more than a small one."""
    rng = np.random.default_rng(0)
    order = np.lexsort([rng.random(len(ids)), ids])
    ranks = np.arange(len(ids)) - np.repeat(sizes.cumsum() - sizes, sizes)
    seconds = rng.permutation(np.flatnonzero((ranks > 0) & (ranks <= _PAIRS_AN_ENTITY)))[
        :_MAX_PAIRS
    ]
    return order[[seconds - 1, seconds]]


def _is_constant(one: Floats, other: Floats) -> bool:
    """Pairs agree, and far more often than rows of two entities do."""
    if (agreement := (one == other).mean()) < _NEARLY_ALL:
        return False
    chance = (np.square(np.unique(one, return_counts=True)[1] / len(one))).sum()
    return bool(
        1 - agreement <= (1 - _NEARLY_ALL) * (1 - chance) and chance ** len(one) < _BY_CHANCE
    )


def _is_rough(of_each: Floats, is_categorical: bool) -> bool:
    """Neighbouring codes have unrelated values. Neighbouring sizes, such as ages, do not."""
    ranks = rankdata(of_each)
    steps = np.abs(np.diff([ranks, np.random.default_rng(0).permutation(ranks)]))
    in_order, shuffled = (steps > 0 if is_categorical else steps).mean(axis=1)
    return bool(in_order >= _ROUGH * shuffled)
