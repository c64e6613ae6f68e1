"""Trains many models, a process to a core, and resumes where it was stopped."""

import argparse
import hashlib
import json
import multiprocessing
import re
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, as_completed
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import torch

from ptarl_core.base.callback import Callback, EpochRecord
from ptarl_core.config.training import TrainConfig
from ptarl_core.model.file import Model
from ptarl_core.networks.params import PSpaceParams
from ptarl_core.preprocessing.loading import load_for_training
from ptarl_core.preprocessing.plan import DataConfig
from ptarl_core.tables.options import ReadOptions
from ptarl_core.tables.reader import inspect_table
from ptarl_core.tables.table import Table
from ptarl_core.training.run import train

Result = dict[str, Any]
Groups = dict[tuple[str, str], list[Result]]
"""By dataset and label."""


@dataclass(frozen=True)
class Run:
    dataset: str
    label: str
    seed: int
    options: dict[str, Any] = field(default_factory=dict)
    """Fields of a TrainConfig."""

    @property
    def key(self) -> str:
        return json.dumps([self.dataset, self.seed, self.options], sort_keys=True)


def add_arguments(parser: argparse.ArgumentParser, results: str) -> None:
    parser.add_argument(
        "data", type=Path, help="a folder of NAME.csv.gz, the target last, after `split`"
    )
    parser.add_argument("--results", type=Path, default=Path("benchmarks/results") / results)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--processes", type=int, default=1)
    parser.add_argument("--threads", type=int, default=1, help="of each process")
    parser.add_argument(
        "--only", help="run only what matches this regular expression in DATASET/LABEL"
    )
    parser.add_argument(
        "--seconds", type=float, default=float("inf"), help="start no run after this long"
    )


@cache
def load(folder: Path, dataset: str) -> tuple[Table, DataConfig]:
    with (folder / f"{dataset}.csv.gz").open("rb") as file:
        info = inspect_table(file)
        config = DataConfig(target=info.columns[-1].name, split_column="split")
        return load_for_training(file, info, ReadOptions(), config, features=True), config


def read_table(path: Path, config: DataConfig) -> Table:
    with path.open("rb") as file:
        return load_for_training(file, inspect_table(file), ReadOptions(), config, features=True)


def read_results(path: Path) -> dict[str, Result]:
    lines = path.read_text().splitlines() if path.exists() else []
    return {result["key"]: result for result in map(json.loads, lines)}


def grouped(runs: list[Run], path: Path) -> Groups:
    """The results that there are, in the order of their runs."""
    results, groups = read_results(path), Groups()
    for run in runs:
        if run.key in results:
            groups.setdefault((run.dataset, run.label), []).append(results[run.key])
    return groups


def run_all(
    runs: list[Run],
    function: Callable[[Run, argparse.Namespace], Result],
    arguments: argparse.Namespace,
) -> None:
    done, deadline = read_results(arguments.results), time.time() + arguments.seconds
    wanted = (r for r in runs if re.search(arguments.only or "", f"{r.dataset}/{r.label}"))
    waiting = {run.key: run for run in wanted if run.key not in done}
    arguments.results.parent.mkdir(parents=True, exist_ok=True)
    with ProcessPoolExecutor(arguments.processes, multiprocessing.get_context("spawn")) as pool:
        futures = {
            pool.submit(_timed, function, run, arguments, deadline): run for run in waiting.values()
        }
        for future in as_completed(futures):
            run = futures[future]
            title = f"{run.dataset}/{run.label}, seed {run.seed}"
            if error := future.exception():
                print(f"{title} failed: {error!r}", flush=True)
            elif result := future.result():
                with arguments.results.open("a") as file:
                    print(json.dumps({"key": run.key, **result}), file=file)
                print(f"{title}: {result['seconds']:.0f} s", flush=True)


def _timed(
    function: Callable[[Run, argparse.Namespace], Result],
    run: Run,
    arguments: argparse.Namespace,
    deadline: float,
) -> Result | None:
    if time.time() > deadline:
        return None
    torch.set_num_threads(arguments.threads)
    started = time.perf_counter()
    return function(run, arguments) | {"seconds": time.perf_counter() - started}


class Stopwatch(Callback):
    def __init__(self) -> None:
        self.epochs: list[EpochRecord] = []

    def epoch_ended(self, record: EpochRecord) -> None:
        self.epochs.append(record)

    def seconds(self, phase: int, first_epoch: int = 1) -> list[float]:
        return [e.seconds for e in self.epochs if e.phase == phase and e.epoch >= first_epoch]


class _Phase1Keeper(Callback):
    def __init__(self, path: Path) -> None:
        self._path = path

    def offer_checkpoint(self, build: Callable[[], bytes], *, phase_ended: bool) -> None:
        if phase_ended and not self._path.exists():
            partial = self._path.with_suffix(f".{multiprocessing.current_process().pid}")
            partial.write_bytes(build())
            partial.replace(self._path)


def train_run(run: Run, arguments: argparse.Namespace, *, share_phase1: bool = False) -> Model:
    """With `share_phase1`, runs that differ only in phase 2 start from one phase 1."""
    table, data = load(arguments.data, run.dataset)
    config = TrainConfig(**dict(data), seed=run.seed, **run.options)
    if not share_phase1:
        return train(table, config, device=arguments.device)
    params = {k: v for k, v in config.params.items() if k not in PSpaceParams.model_fields}
    key = Run(run.dataset, "", run.seed, run.options | {"params": params}).key
    path = arguments.results.with_suffix(".phase1") / hashlib.sha256(key.encode()).hexdigest()[:16]
    path.parent.mkdir(exist_ok=True)
    checkpoint = path.read_bytes() if path.exists() else None
    return train(
        table, config, device=arguments.device, callback=_Phase1Keeper(path), checkpoint=checkpoint
    )


def describe(model: Model) -> Result:
    card = model.card
    assert card.phase1_metrics
    return {
        "metrics": card.metrics.model_dump(),
        "phase1_metrics": card.phase1_metrics.model_dump(),
        "device": card.training.device,
        "phases": [phase.model_dump() for phase in card.training.phases],
    }


def markdown_table(header: list[str], rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])


def print_table(rows: list[dict[str, str]]) -> None:
    """Each row has its cells by their headings."""
    print(markdown_table(list(rows[0]), [list(row.values()) for row in rows]))
