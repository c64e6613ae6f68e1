"""Finds the rows that are one record written several times."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from ptarl_core.model.fingerprints import row_hashes
from ptarl_core.preprocessing.plan import Plan
from ptarl_core.tables.table import Categories, Indices, Table

_LARGEST_SHARE = 0.05  # of the rows. More are a common kind of row, or a placeholder for an id.
_NEARLY_AS_MANY = 0.8
_MOST_DISAGREEING = 0.25


def find_copies(table: Table, plan: Plan) -> Indices | None:
    """A number for each row of the table, which copies share. None if there are none."""
    rows = plan.labelled_rows()
    keys = [_same_cells(table, plan, rows)]
    for column in table.columns:
        values = table.values.get(column.name)
        if column.type == "identifier" and isinstance(values, Categories):
            keys.append(values.codes[rows].astype(np.int64))
    pairs = np.concatenate([_pairs(key) for key in keys], axis=1)
    if not pairs.size:
        return None
    links = coo_array((np.ones(pairs.shape[1]), rows[pairs]), (table.n_rows, table.n_rows))
    return connected_components(links, directed=False)[1].astype(np.int64)


def _same_cells(table: Table, plan: Plan, rows: Indices) -> Indices:
    """A number for each set of features that is repeated with its target, and else -1."""
    columns = [table.values[name] for name in plan.features]
    hashes = row_hashes(x[rows] for x in columns)
    _, features, sizes = np.unique(hashes, return_inverse=True, return_counts=True)
    none = np.full(len(rows), -1)
    if len(sizes) == len(rows):
        return none
    whole = np.unique(row_hashes([features, plan.y[rows]]), return_index=True)[1]
    n_targets = np.bincount(features[whole])
    # A table with few possible rows repeats as much with its columns shuffled apart.
    rng = np.random.default_rng(0)
    by_chance = len(np.unique(row_hashes(x[rows[rng.permutation(len(rows))]] for x in columns)))
    is_by_chance = len(sizes) >= _NEARLY_AS_MANY * by_chance and (
        2 * (len(rows) - by_chance) >= len(rows) - len(sizes)
    )
    if is_by_chance or (n_targets[sizes > 1] > 1).mean() > _MOST_DISAGREEING:
        return none
    # Those with another target go with them: apart, each would teach the other's opposite.
    return np.where((n_targets < sizes)[features], features, -1)


def _pairs(keys: Indices) -> Indices:
    """(2, n): places that have one key."""
    is_rare = np.bincount(keys + 1)[keys + 1] <= max(2, _LARGEST_SHARE * len(keys))
    order = np.flatnonzero((keys >= 0) & is_rare)
    order = order[np.argsort(keys[order], kind="stable")]
    is_same = np.diff(keys[order]) == 0
    return np.stack([order[:-1][is_same], order[1:][is_same]])
