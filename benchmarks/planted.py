"""Generated tables whose rows fall into known groups, two of which share one outcome."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa

Columns = dict[str, np.ndarray]


def _rules(rng: np.random.Generator, n: int) -> tuple[Columns, np.ndarray, list[float]]:
    """Customers leave for two reasons: a new monthly plan, or many calls on a long one."""
    plan = rng.choice(["monthly", "yearly", "biennial"], n, p=[0.5, 0.3, 0.2])
    tenure, calls = rng.integers(1, 61, n), rng.poisson(3, n)
    groups = np.where(plan == "monthly", tenure > 24, 2 + (calls < 4))
    return {"plan": plan, "tenure": tenure, "calls": calls}, groups, [1.5, -0.3, 1.5, -2.0]


def _chequerboard(rng: np.random.Generator, n: int) -> tuple[Columns, np.ndarray, list[float]]:
    """Neither column tells anything alone."""
    age, town = rng.uniform(20, 70, n).round(), rng.choice(["city", "village"], n)
    return {"age": age, "town": town}, 2 * (age > 45) + (town == "city"), [1.5, -1.5, -1.5, 1.5]


def _clusters(rng: np.random.Generator, n: int) -> tuple[Columns, np.ndarray, list[float]]:
    """Five clouds of points, at random places in six dimensions."""
    groups = rng.integers(5, size=n)
    x = 2.5 * rng.normal(size=(5, 6))[groups] + rng.normal(size=(n, 6))
    return {f"x{i}": x[:, i].round(3) for i in range(6)}, groups, [-2.5, -0.8, 0.6, 2.2, 2.2]


KINDS: dict[str, Callable[[np.random.Generator, int], tuple[Columns, np.ndarray, list[float]]]] = {
    "rules": _rules,
    "chequerboard": _chequerboard,
    "clusters": _clusters,
}


def planted_table(kind: str, task: str, n_rows: int, seed: int = 0) -> tuple[pa.Table, np.ndarray]:
    """The table, with `split` and the target `y` last, and each row's group.

    Besides its group, a row's outcome follows `slope` a little. Three more columns are noise.
    """
    rng = np.random.default_rng(seed)
    columns, groups, levels = KINDS[kind](rng, n_rows)
    slope, *noise = rng.normal(size=(3, n_rows)).round(3)
    columns |= {"slope": slope, "noise1": noise[0], "noise2": noise[1]}
    columns["region"] = rng.choice(["north", "south", "east", "west"], n_rows)
    columns["split"] = np.resize(["train", "train", "validation", "train", "test"], n_rows)
    signal = np.array(levels)[groups] + 0.25 * slope
    if task == "binary":
        columns["y"] = np.where(signal + rng.logistic(size=n_rows) > 0, "yes", "no")
    else:
        columns["y"] = (100 + 20 * signal + 10 * rng.normal(size=n_rows)).round(2)
    return pa.table(columns), groups
