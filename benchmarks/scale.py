"""Time an epoch and peak memory of the default recipe, on long, wide and many-class tables.

Each table is read and trained on in a fresh process, by the calls that a worker makes.
"""

import argparse
import multiprocessing
import resource
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks.generated import write_table
from benchmarks.runs import Stopwatch, print_table, read_table
from ptarl_core.config.training import TrainConfig
from ptarl_core.training.run import train

# Rows, columns, classes, epochs of each phase.
_TABLES = [(100_000, 50, 2, 1), (1_000_000, 50, 2, 1), (40_000, 50, 1000, 3), (5_000, 2000, 2, 2)]


def measure(path: Path, max_epochs: int, device: str) -> dict[str, str]:
    config, stopwatch = TrainConfig(target="y", max_epochs=max_epochs), Stopwatch()
    card = train(read_table(path, config), config, device=device, callback=stopwatch).card
    assert card.metrics.test and card.phase1_metrics and card.phase1_metrics.test
    unit = 1 if sys.platform == "darwin" else 1024
    scores = card.phase1_metrics.test, card.metrics.test
    return {
        "epochs": str(max_epochs),
        "s an epoch, phase 1, 2": ", ".join(f"{stopwatch.seconds(p)[-1]:.1f}" for p in (1, 2)),
        "peak GB": f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9:.2f}",
        "accuracy, phase 1, 2": ", ".join(f"{each['accuracy']:.3f}" for each in scores),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="auto")
    device, spawn, rows = parser.parse_args().device, multiprocessing.get_context("spawn"), []
    for n_rows, n_columns, n_classes, max_epochs in _TABLES:
        with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(1, spawn) as pool:
            path = Path(folder) / "table.csv"
            write_table(path, n_columns, n_classes, n_rows.__le__)
            shape = {"rows x columns": f"{n_rows:,} x {n_columns:,}", "classes": str(n_classes)}
            rows.append(shape | pool.submit(measure, path, max_epochs, device).result())
    print_table(rows)


if __name__ == "__main__":
    main()
