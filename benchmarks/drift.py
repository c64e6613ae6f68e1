"""False alarms of the drift check on fresh rows, and its detection of planted shifts.

Each table is split at random several times. Batches are drawn from the test rows.
"""

import argparse
from pathlib import Path

import numpy as np

from benchmarks import runs
from benchmarks.runs import markdown_table
from ptarl_core.config.training import TrainConfig
from ptarl_core.insight.drift import measure_drift
from ptarl_core.preprocessing.plan import make_plan
from ptarl_core.tables.table import Categories, Table
from ptarl_core.training.run import train

_SIZES = (50, 200, 1000)
_BATCHES = 20
# The test concerns columns and coordinates, not accuracy, so the network is a quick one.
_QUICK = {"n_members": 2, "d_block": 32, "n_blocks": 2, "n_bins": 16}


def plant(batch: Table, name: str, whole: Table, rng: np.random.Generator) -> Table:
    """A number rises by half its standard deviation; of a category, a fifth become one value."""
    values = batch.values[name]
    if isinstance(values, Categories):
        used = np.flatnonzero(values.counts())
        codes = np.where(
            rng.random(len(values)) < 0.2, used[values.counts()[used].argmin()], values.codes
        )
        values = Categories(codes.astype(np.int32), values.labels)
    else:
        values = values + 0.5 * np.nanstd(np.asarray(whole.values[name]))
    return Table(batch.columns, batch.values | {name: values}, batch.n_rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder of NAME.csv.gz")
    parser.add_argument(
        "--datasets",
        nargs="+",
        default=["adult", "california_housing", "telco_churn", "bike_sharing"],
    )
    parser.add_argument("--splits", type=int, default=3)
    arguments = parser.parse_args()
    rng = np.random.default_rng(0)
    alarms: dict[int, list[bool]] = {size: [] for size in _SIZES}
    finds: dict[int, list[bool]] = {size: [] for size in _SIZES}
    for dataset in arguments.datasets:
        table, data = runs.load(arguments.data, dataset)
        for seed in range(arguments.splits):
            config = TrainConfig(
                target=data.target, ignore_columns=["split"], seed=seed, max_epochs=1, params=_QUICK
            )
            fresh = make_plan(table, config, seed).rows["test"]
            given = table.take(np.setdiff1d(np.arange(table.n_rows), fresh))
            model = train(given, config, device="cpu")
            predictor, reference = model.predictor, model.require_reference()
            names = [c.name for c in predictor.features if c.type != "datetime"]  # which may rise
            for size in _SIZES * _BATCHES:
                batch = table.take(rng.choice(fresh, size, replace=False))
                alarms[size].append(measure_drift(predictor, reference, batch).drifted)
                name = names[rng.integers(len(names))]
                report = measure_drift(predictor, reference, plant(batch, name, table, rng))
                finds[size].append(any(c.drifted and c.name == name for c in report.columns))
    rows = [
        [f"{size:,}", f"{sum(alarms[size])} of {len(alarms[size])}", f"{np.mean(finds[size]):.0%}"]
        for size in _SIZES
    ]
    print(markdown_table(["rows", "false alarms", "planted shifts found in their column"], rows))


if __name__ == "__main__":
    main()
