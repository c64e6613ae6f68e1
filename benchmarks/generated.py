"""Generated tables of any size, as CSV."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

_ROWS_AT_ONCE = 20_000
_N_EFFECTS = 48
_N_WORDS = 20


def write_table(
    path: Path, n_columns: int, n_classes: int, is_enough: Callable[[int], bool]
) -> None:
    """Of each ten columns one is a category, one whole numbers, and eight are reals.

    The class `y` is drawn by chance, with odds that depend on curves, products, boxes and slopes
    by category, in equal numbers. A third of the columns say nothing. `is_enough` gets the row
    count.
    """
    rng = np.random.default_rng(0)
    a, b, c = rng.integers(max(1, 2 * n_columns // 3), size=(3, _N_EFFECTS))
    cuts, slopes = rng.normal(0, 0.5, (3, _N_EFFECTS)), rng.normal(size=(_N_WORDS, _N_EFFECTS))
    sizes = rng.normal(size=(_N_EFFECTS, n_classes)) * (2 * np.log(n_classes) / _N_EFFECTS) ** 0.5
    words, n_rows = np.array([f"kind_{i}" for i in range(_N_WORDS)]), 0
    size = min(_ROWS_AT_ONCE, 2_000_000 // n_columns)
    with path.open("wb") as file:
        while not is_enough(n_rows):
            x = rng.normal(size=(size, n_columns))
            whole = np.floor(x * 20).astype(int)
            codes = whole // 5 % _N_WORDS
            kinds = [
                np.sin(2 * x[:, a] + cuts[0]) * 1.4,
                x[:, a] * np.tanh(x[:, b]) * 1.6,
                ((x[:, a] > cuts[0]) & (x[:, b] < cuts[1]) & (x[:, c] > cuts[2])) * 3 - 0.4,
                slopes[codes[:, a // 10 * 10], np.arange(_N_EFFECTS)] * x[:, b],
            ]
            odds = np.choose(np.arange(_N_EFFECTS) % len(kinds), kinds) @ sizes
            y = (odds + rng.gumbel(size=odds.shape)).argmax(axis=1)
            columns = {
                f"x{i}": {0: words[codes[:, i]], 1: whole[:, i]}.get(i % 10, x[:, i].round(5))
                for i in range(n_columns)
            }
            columns["y"] = np.char.add("class_", y.astype(str))
            options = pyarrow.csv.WriteOptions(include_header=not n_rows, quoting_style="none")
            pyarrow.csv.write_csv(pa.table(columns), file, options)
            file.flush()
            n_rows += size
