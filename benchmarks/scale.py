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
from benchmarks.runs import markdown_table
from ptarl_core.base.callback import Callback, EpochRecord
from ptarl_core.config.training import TrainConfig
from ptarl_core.preprocessing.loading import load_for_training
from ptarl_core.tables.options import ReadOptions
from ptarl_core.tables.reader import inspect_table
from ptarl_core.training.run import train

# Rows, columns, classes, epochs of each phase.
_TABLES = [(100_000, 50, 2, 1), (1_000_000, 50, 2, 1), (40_000, 50, 1000, 3), (5_000, 2000, 2, 2)]


class _Stopwatch(Callback):
    def __init__(self) -> None:
        self.seconds: dict[int | None, float] = {}

    def epoch_ended(self, record: EpochRecord) -> None:
        self.seconds[record.phase] = record.seconds


def measure(path: Path, max_epochs: int, device: str) -> list[str]:
    config, stopwatch = TrainConfig(target="y", max_epochs=max_epochs), _Stopwatch()
    with path.open("rb") as file:
        table = load_for_training(file, inspect_table(file), ReadOptions(), config, features=True)
    card = train(table, config, device=device, callback=stopwatch).card
    assert card.metrics.test and card.phase1_metrics and card.phase1_metrics.test
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (
        1 if sys.platform == "darwin" else 1024
    )
    return [
        f"{stopwatch.seconds[1]:.1f}, {stopwatch.seconds[2]:.1f}",
        f"{peak / 1e9:.2f}",
        f"{card.phase1_metrics.test['accuracy']:.3f}, {card.metrics.test['accuracy']:.3f}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="auto")
    device = parser.parse_args().device
    header = [
        "rows x columns",
        "classes",
        "epochs",
        "s an epoch, phase 1, 2",
        "peak GB",
        "accuracy, phase 1, 2",
    ]
    print(markdown_table(header, []))
    for n_rows, n_columns, n_classes, max_epochs in _TABLES:
        spawn = multiprocessing.get_context("spawn")
        with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(1, spawn) as pool:
            path = Path(folder) / "table.csv"
            write_table(path, n_columns, n_classes, n_rows.__le__)
            figures = pool.submit(measure, path, max_epochs, device).result()
        print(
            f"| {n_rows:,} x {n_columns:,} | {n_classes} | {max_epochs} | {' | '.join(figures)} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
