"""Generated tables of any size, as CSV."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

_ROWS_AT_ONCE = 20_000


def write_table(
    path: Path, n_columns: int, n_classes: int, is_enough: Callable[[int], bool]
) -> None:
    """Of each ten columns one is a category, one whole numbers, and eight are reals.

    Rows scatter around a centre for their class, the target `y`. `is_enough` gets the row count.
    """
    rng = np.random.default_rng(0)
    centres = rng.normal(size=(n_classes, n_columns))
    words, n_rows = np.array([f"kind_{i}" for i in range(20)]), 0
    size = min(_ROWS_AT_ONCE, 2_000_000 // n_columns)
    with path.open("wb") as file:
        while not is_enough(n_rows):
            y = rng.integers(n_classes, size=size)
            x = centres[y] + rng.normal(size=(size, n_columns))
            columns = {}
            for i, values in enumerate(x.T):
                whole = (values * 20).astype(int)
                columns[f"x{i}"] = {0: words[whole // 10 % 20], 1: whole}.get(
                    i % 10, values.round(5)
                )
            columns["y"] = np.char.add("class_", y.astype(str))
            options = pyarrow.csv.WriteOptions(include_header=not n_rows, quoting_style="none")
            pyarrow.csv.write_csv(pa.table(columns), file, options)
            file.flush()
            n_rows += size
