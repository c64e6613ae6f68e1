"""Finds a column that orders the rows in time, and whether later rows are harder to predict."""

import numpy as np
from scipy.stats import kruskal
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import Ridge

from ptarl_core.config.training import TrainConfig
from ptarl_core.preprocessing.encoder import Encoder
from ptarl_core.preprocessing.features import SECONDS_A_DAY
from ptarl_core.preprocessing.plan import Plan
from ptarl_core.tables.schema import Column
from ptarl_core.tables.table import Categories, Floats, Indices, Table
from ptarl_core.training.plan.names import ATTRIBUTE_DATE, YEAR, hints_at

_FEWEST_ROWS, _FEWEST_MOMENTS = 30, 3
_MOST_MISSING = 0.1
_YEARS = 1800, 2100
_MOST_STEPS_BACK = 0.4  # of those forward. A panel steps back once for each entity.
_LONGEST_UNORDERED_YEARS = 25  # beyond which dates in no order are of births or the like
_LEAST_INNER_SPAN = 0.6

_PROBE_ROWS, _PROBE_CELLS, _PROBE_CLASSES = 10_000, 300_000, 8
_LATER_SHARE = 0.25
# By what share the squared error must rise, and the absolute one by how many standard errors.
_OF_ORDERED, _OF_UNORDERED = (0.06, 2.0), (0.1, 3.0)
_N_STRETCHES, _BY_CHANCE = 10, 1e-3


def find_time(
    table: Table, plan: Plan, config: TrainConfig, rows: Indices
) -> tuple[str | None, bool]:
    """`rows` are in the file's order, with no copies among them."""
    found = []
    for column in table.columns:
        values = table.values.get(column.name)
        if values is None or column.name in (config.target, config.weight_column):
            continue
        if isinstance(values, Categories) or (years := _as_years(column, values[rows])) is None:
            continue
        steps = np.diff(known := years[~np.isnan(years)])
        back, forward = sorted([(steps < 0).sum(), (steps > 0).sum()])
        is_ordered = back <= _MOST_STEPS_BACK * forward and (not back or forward > _FEWEST_ROWS)
        if is_ordered or _may_be_shuffled(table, plan, column, rows, known):
            found.append((is_ordered, np.median(known), column.name, years))
    if not found or len(rows) < _FEWEST_ROWS:
        return None, False
    is_ordered, _, name, years = max(found, key=lambda candidate: candidate[:2])
    rows = rows[np.argsort(np.nan_to_num(years), kind="stable")]
    return name, _later_rows_differ(table, plan, name, rows, is_ordered=is_ordered)


def _as_years(column: Column, values: Floats) -> Floats | None:
    """None unless they are dates, or years written as numbers."""
    known = values[~np.isnan(values)]
    if len(known) < (1 - _MOST_MISSING) * len(values) or hints_at(ATTRIBUTE_DATE, column.name):
        return None
    if column.type == "datetime":
        years = None if column.resolution == "time" else 1970 + values / (365.25 * SECONDS_A_DAY)
    else:
        is_year = _YEARS[0] <= known.min() and known.max() <= _YEARS[1]
        years = values if is_year and not column.unit else None
    return years if years is not None and len(np.unique(known)) >= _FEWEST_MOMENTS else None


def _may_be_shuffled(
    table: Table, plan: Plan, column: Column, rows: Indices, years: Floats
) -> bool:
    """Whether rows in no order may yet have come one after another by this column."""
    if column.type == "numeric" and not hints_at(YEAR, column.name):
        return False
    moments = np.unique(np.asarray(table.values[column.name])[rows], return_inverse=True)[1]
    for name in plan.features:  # in a panel, each of a few things has one row at each moment
        values = table.values[name][rows]
        cells = values.codes if isinstance(values, Categories) else values
        ids = np.unique(cells, return_inverse=True)[1]
        n_possible = (ids.max() + 1) * (moments.max() + 1)
        if len(rows) <= n_possible <= 2 * len(rows) and len(
            np.unique(ids * len(rows) + moments)
        ) == len(rows):
            return True
    # The years in which things were made thin out into the past. Those of records do not.
    first, early, late, last = np.quantile(years, [0, 0.05, 0.95, 1])
    is_even = column.type == "datetime" or late - early >= _LEAST_INNER_SPAN * (last - first)
    return bool(is_even and late - early <= _LONGEST_UNORDERED_YEARS)


def _later_rows_differ(
    table: Table, plan: Plan, name: str, rows: Indices, *, is_ordered: bool
) -> bool:
    """Whether a quick model errs more on the latest of `rows` when it learns only earlier ones.

    To compare, the same model is given as many rows from all periods.
    """
    rng = np.random.default_rng(0)
    rows = rows[np.sort(rng.permutation(len(rows))[: probe_size(plan)])]
    times = np.nan_to_num(np.asarray(table.values[name][rows]), nan=-np.inf)
    start = max(
        times[int((1 - _LATER_SHARE) * len(rows))], times[times > times[0]].min(initial=times[-1])
    )
    earlier, later = np.flatnonzero(times < start), rng.permutation(np.flatnonzero(times >= start))
    if min(len(earlier), len(later)) < _FEWEST_ROWS // 6:
        return False
    x, y = _matrix(table, plan, rows), _targets(plan, rows)
    parts = []
    for half in np.array_split(later, 2):
        learned = rng.permutation(np.setdiff1d(np.arange(len(rows)), half))[: len(earlier)]
        parts.append(_errors(x, y, learned, half))
    errors = _errors(x, y, earlier, later)
    in_order, at_random = (np.square(found).sum(axis=1) for found in (errors, np.vstack(parts)))
    rises = in_order**0.5 - at_random**0.5  # of which a few large errors leave more to be seen
    least_rise, least_z = _OF_ORDERED if is_ordered else _OF_UNORDERED
    is_harder = in_order.mean() > (1 + least_rise) * at_random.mean() and (
        rises.mean() * len(rises) ** 0.5 > least_z * rises.std()
    )
    # Or the errors of one stretch lean one way, and those of the next another.
    by_time = np.argsort(times[later], kind="stable")  # and at random within a moment
    stretches = np.array_split(errors[by_time, 0], _N_STRETCHES)
    is_regression = is_ordered and not plan.target.classes and len(later) >= 5 * _N_STRETCHES
    return bool(
        is_harder or (is_regression and np.ptp(errors) and kruskal(*stretches).pvalue < _BY_CHANCE)
    )


def probe_size(plan: Plan) -> int:
    return max(1000, min(_PROBE_ROWS, _PROBE_CELLS // len(plan.features)))


def probe_errors(
    table: Table, plan: Plan, rows: Indices, learned: Indices, asked: Indices
) -> Floats:
    """A quick model's. `learned` and `asked` are places among `rows`."""
    return _errors(_matrix(table, plan, rows), _targets(plan, rows), learned, asked)


def _matrix(table: Table, plan: Plan, rows: Indices) -> Floats:
    names = [name for name in plan.features if table.column(name).type != "text"]
    encoded = Encoder.fit(table, names, rows, "standard").encode(table, rows)
    commonest = [
        codes[:, None] == np.arange(min(codes.max() + 1, 50)) for codes in encoded.categories.T
    ]
    return np.hstack([np.zeros((len(rows), 1)), encoded.numbers, *commonest])


def _targets(plan: Plan, rows: Indices) -> Floats:
    y = plan.y[rows]
    if plan.target.classes:
        return (y[:, None] == np.argsort(-np.bincount(y))[:_PROBE_CLASSES]).astype(np.float64)
    y = y.clip(*np.quantile(y, [0.005, 0.995]))
    return (y / (np.abs(y).max() or 1))[:, None]


def _errors(x: Floats, y: Floats, learned: Indices, asked: Indices) -> Floats:
    """Of a line with trees on what it leaves. Like our members, it is flat beyond its rows."""
    known, new = x[learned], x[asked].clip(x[learned].min(axis=0), x[learned].max(axis=0))
    line = Ridge(len(learned) / 100).fit(known, y[learned])
    left = y[learned] - line.predict(known).reshape(len(known), -1)
    trees = ExtraTreesRegressor(24, min_samples_leaf=4, max_features=0.3, random_state=0)
    trees.fit(known, left.squeeze())
    answers = (model.predict(new).reshape(len(new), -1) for model in (line, trees))
    return y[asked] - sum(answers)
