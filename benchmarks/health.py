"""How often a monitor calls healthy rows worse, and how well it finds planted failures.

Each model learns from a random sample of a table, and its labelled rows come from the rest.
The settings were chosen on adult, california_housing, wine_quality, higgs_35k and bike_sharing.
"""

import argparse
from collections import defaultdict
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np

from benchmarks import runs
from ptarl_core.classical.rules import Condition
from ptarl_core.config.training import TrainConfig
from ptarl_core.model import Model
from ptarl_core.monitoring import (
    Baseline,
    HealthReport,
    facts_of,
    find_causes,
    judge_health,
    named_sums,
    tally_of,
)
from ptarl_core.monitoring.losses import losses_of
from ptarl_core.preprocessing.features import part_of
from ptarl_core.preprocessing.target import targets_of
from ptarl_core.tables.cells.conversion import label_cell
from ptarl_core.tables.table import Categories, Table
from ptarl_core.training.run import train

_TABLES = ["telco_churn", "bank_marketing", "diamonds", "letter", "jannis_30k"]
_N_LABELS = 1_500
_SHARES = 0.08, 0.3  # of the rows, that a planted rule has
_FAILING = 0.85  # of those
_LEAST_RISE = 1.5  # of their error. New labels that a model gets no more wrong are no failure.
_GOOD_F1 = 0.8


def planted_rows(
    table: Table, names: list[str], n_conditions: int, rng: np.random.Generator
) -> np.ndarray:
    """Each condition is one category, or one side of a number. Each must narrow the other."""
    while True:
        masks = []
        for name in rng.choice(names, n_conditions, replace=False):
            values, row = table.values[name], rng.integers(table.n_rows)
            if isinstance(values, Categories):
                masks.append(values.codes == values.codes[row])
            else:
                masks.append(values > values[row] if rng.random() < 0.5 else values <= values[row])
        inside = np.all(masks, axis=0)
        are_needed = n_conditions == 1 or all(inside.sum() < 0.75 * mask.sum() for mask in masks)
        if _SHARES[0] <= inside.mean() <= _SHARES[1] and are_needed:
            return inside


def failed(
    y: np.ndarray, inside: np.ndarray, n_classes: int, rng: np.random.Generator
) -> np.ndarray:
    """The rows get a class that few of them had, or each another; or their numbers move by the
    target's standard deviation, all one way or each its own."""
    is_one_way = rng.random() < 0.5
    if not n_classes:
        new = y + y.std() * rng.choice([-1, 1], 1 if is_one_way else len(y))
    elif is_one_way:
        new = rng.choice(
            np.flatnonzero(np.bincount(y[inside], None, n_classes) <= inside.sum() / 2)
        )
    else:
        new = (y + rng.integers(1, n_classes, len(y))) % n_classes
    return np.where(inside & (rng.random(len(y)) < _FAILING), new, y)


def meeting(condition: Condition, table: Table) -> np.ndarray:
    """By what the reply says, and not by the search's own rows."""
    values, column = table.values[condition.column], table.column(condition.column)
    if isinstance(values, Categories):
        named = [label_cell(label, column) in (condition.values or []) for label in values.labels]
        return np.array([*named, condition.missing])[values.codes]
    numbers = part_of(values, condition.part)
    passes = np.full(len(numbers), condition.values is None)
    for bound, is_above in ((condition.above, True), (condition.at_most, False)):
        if isinstance(bound, str):
            passes &= (numbers > np.datetime64(bound, "s").astype(np.int64)) == is_above
        elif bound is not None:
            passes &= (numbers > bound) == is_above
    return np.where(np.isnan(numbers), condition.missing, passes)


def trials(model: Model, pool: Table, n_trials: int, rng: np.random.Generator) -> dict[str, list]:
    predictor, baseline, found = model.predictor, Baseline.of(model), defaultdict(list)
    target, names = baseline.target, [column.name for column in baseline.features]
    every = facts_of(baseline, predictor, pool, predictor.predict(pool), [True] * pool.n_rows)
    truths = targets_of(target, pool.values[target.name])[0]

    def judged(table: Table, facts: np.ndarray, y: np.ndarray) -> HealthReport:
        sums = named_sums(baseline, tally_of(baseline, facts, y))["losses"]
        search = partial(find_causes, baseline, table, facts, y)
        return judge_health(baseline, sums, len(y), "It", search)

    def plant(
        table: Table, facts: np.ndarray, y: np.ndarray, n_conditions: int
    ) -> tuple[np.ndarray, np.ndarray]:
        while True:
            inside = planted_rows(table, names, n_conditions, rng)
            new = failed(y, inside, len(target.classes or []), rng).astype(np.float64)
            before, after = (losses_of(baseline, facts, x).errors[inside].sum() for x in (y, new))
            if after >= _LEAST_RISE * before:
                return new, inside

    for trial in range(n_trials):
        rows = rng.choice(pool.n_rows, _N_LABELS, replace=False)
        table, facts, y = pool.take(rows), every[rows], truths[rows]
        found["healthy"].append(judged(table, facts, y.astype(np.float64)).health == "worse")
        y, inside = plant(table, facts, y, 1 + trial % 2)
        report = judged(table, facts, y)
        found["noticed"].append(report.health == "worse")
        rules = [cause.rule.conditions for cause in report.causes]
        masks = [np.all([meeting(c, table) for c in rule], axis=0) for rule in rules]
        f1 = 2 * (masks[0] & inside).sum() / (masks[0].sum() + inside.sum()) if masks else 0
        found[f"found {1 + trial % 2}"].append(f1 >= _GOOD_F1)
        found["stray"] += [inside[mask].mean() < 0.5 for mask in masks]
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder of NAME.csv.gz")
    parser.add_argument("--datasets", nargs="+", default=_TABLES)
    parser.add_argument("--algorithms", nargs="+", default=["lightgbm", "linear", "cart"])
    parser.add_argument("--sizes", nargs="+", type=int, default=[1_000, 4_000])
    parser.add_argument("--trials", type=int, default=12, help="for each model")
    arguments = parser.parse_args()
    results: dict[str, dict[str, list]] = defaultdict(lambda: defaultdict(list))
    for seed, (dataset, algorithm, size) in enumerate(
        product(arguments.datasets, arguments.algorithms, arguments.sizes)
    ):
        table, data = runs.load(arguments.data, dataset)
        order = np.random.default_rng(seed).permutation(table.n_rows)
        config = TrainConfig(
            target=data.target, algorithm=algorithm, ignore_columns=["split"], split_by="random"
        )
        model = train(table.take(order[:size]), config, device="cpu")
        rng = np.random.default_rng([seed, 1])
        for name, outcomes in trials(
            model, table.take(order[size:]), arguments.trials, rng
        ).items():
            for group in (dataset, "all"):
                results[group][name] += outcomes
    header = ["", "healthy, called worse", "failures called worse"]
    header += ["F1 of 0.8: one condition", "two conditions", "causes mostly outside the failure"]
    columns = "healthy", "noticed", "found 1", "found 2", "stray"
    rows = [
        [
            group,
            *(f"{sum(results[group][name])} of {len(results[group][name])}" for name in columns),
        ]
        for group in (*arguments.datasets, "all")
    ]
    print(runs.markdown_table(header, rows))


if __name__ == "__main__":
    main()
