"""Writes generated tables of the kinds on which trees win, for benchmarks.accuracy to read."""

import argparse
from pathlib import Path

import numpy as np
import pandas

Columns = dict[str, np.ndarray]


def thresholds(rng: np.random.Generator, n_rows: int) -> tuple[Columns, np.ndarray]:
    """A few sharp thresholds that interact, among columns that say nothing."""
    x = rng.lognormal(size=(12, n_rows)).round(3)
    signal = 3.0 * ((x[0] > 1.5) & (x[1] < 0.8)) - 2.5 * ((x[2] > 0.6) ^ (x[3] > 1.2))
    signal += 2 * ((x[0] < 0.5) & (x[4] > 1) & (x[5] < 2))
    return {f"x{i}": values for i, values in enumerate(x)}, signal


def categories(rng: np.random.Generator, n_rows: int) -> tuple[Columns, np.ndarray]:
    """Categories of dozens of values, some of them rare, of which two say nothing."""
    columns: Columns = {"x": rng.normal(size=n_rows).round(3)}
    signal = 0.5 * columns["x"]
    for i, (size, effect) in enumerate([(60, 1.2), (35, 0.8), (45, 0), (80, 0)]):
        codes = rng.choice(size, n_rows, p=rng.dirichlet(np.ones(size)))
        columns[f"c{i}"] = np.char.add("kind ", codes.astype(str))
        signal += rng.normal(0, effect, size)[codes]
    return columns, signal


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder, rng = parser.parse_args().folder, np.random.default_rng(0)
    folder.mkdir(parents=True, exist_ok=True)
    for kind, n_given in ((thresholds, 2500), (categories, 1200)):
        n_rows = n_given + 5000  # many test rows, for a steady score
        parts = np.repeat(["train", "validation", "test"], [n_given * 3 // 4, n_given // 4, 5000])
        columns, signal = kind(rng, n_rows)
        targets = {
            "binary": np.where(1.5 * signal + rng.logistic(size=n_rows) > 0, "yes", "no"),
            "regression": (signal + rng.normal(0, 0.5, n_rows)).round(3),
        }
        for task, y in targets.items():
            table = pandas.DataFrame(columns | {"split": parts, "y": y})
            table.to_csv(folder / f"{kind.__name__}_{task}.csv.gz", index=False)


if __name__ == "__main__":
    main()
