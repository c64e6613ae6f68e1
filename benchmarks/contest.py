"""The default recipe and AutoGluon, each given one file and scored on rows that it never saw."""

import argparse
import json
import os
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas

from benchmarks import runs
from benchmarks.runs import Result, Run
from ptarl_core.config.training import TrainConfig
from ptarl_core.insight.metrics import classification_metrics, regression_metrics
from ptarl_core.model.answers import Extras, expected_of
from ptarl_core.preprocessing.loading import load_for_training
from ptarl_core.preprocessing.plan import make_plan
from ptarl_core.preprocessing.target import Target
from ptarl_core.tables import FileOptions, Limits, ReadOptions, inspect_table, rows_from_file
from ptarl_core.training.run import train


@dataclass(frozen=True)
class Contest:
    given: Path
    """With no split column."""
    asked: Path
    """With no target."""
    target: Target
    y: np.ndarray

    def score(self, answers: np.ndarray, classes: list[str] | None) -> Result:
        if classes is None:
            return regression_metrics(self.y, answers)
        probabilities = np.zeros((len(self.y), self.target.n_outputs))
        probabilities[:, np.array([self.target.class_index(name) for name in classes])] = answers
        return classification_metrics(self.y, probabilities.argmax(1), probabilities)


@contextmanager
def _contest(run: Run, folder: Path) -> Iterator[Contest]:
    """To score on validation rows, only the training rows are given."""
    part = run.options["part"]
    table, config = runs.load(folder, run.dataset)
    plan = make_plan(table, config, run.seed)
    cells = pandas.read_csv(folder / f"{run.dataset}.csv.gz", dtype=str, keep_default_na=False)
    split = cells.pop("split")
    with tempfile.TemporaryDirectory() as scratch:
        given, asked = Path(scratch, "given.csv"), Path(scratch, "asked.csv")
        cells[~split.isin([part, "test"])].to_csv(given, index=False)
        cells[split == part].iloc[:, :-1].to_csv(asked, index=False)
        yield Contest(given, asked, plan.target, plan.y[plan.rows[part]])


def ours(run: Run, arguments: argparse.Namespace) -> Result:
    with _contest(run, arguments.data) as contest:
        config = TrainConfig(
            target=contest.target.name,
            task=contest.target.task,
            seed=run.seed,
            split_by="random",  # as the rows that it is scored on were drawn
            time_limit_s=run.options["seconds"],
        )
        started = time.perf_counter()
        with contest.given.open("rb") as file:
            info = inspect_table(file)
            table = load_for_training(file, info, ReadOptions(), config, features=True)
        model = train(table, config, device=arguments.device)
        seconds, predictor = time.perf_counter() - started, model.predictor
        with contest.asked.open("rb") as file:
            rows = rows_from_file(file, expected_of(predictor, Extras()), FileOptions(), Limits())
        found = predictor.predict(rows.table)
        answers = found.values if found.probabilities is None else found.probabilities
        metrics = contest.score(answers, predictor.spec.target.spellings)
    return {"metrics": metrics, "fit_s": seconds, "card": model.card.model_dump(mode="json")}


def theirs(run: Run, arguments: argparse.Namespace) -> Result:
    with _contest(run, arguments.data) as contest:
        answers, started = contest.given.with_name("answers.json"), time.perf_counter()
        options = {
            "task": contest.target.task,
            "seconds": run.options["seconds"],
            "threads": arguments.threads,
        }
        script = Path(__file__).with_name("autogluon_fit.py")
        subprocess.run(
            [arguments.autogluon / "bin" / "python", script, contest.given, contest.asked, answers]
            + [f"--{name}={value}" for name, value in options.items()],
            env=os.environ | {"OMP_NUM_THREADS": str(arguments.threads)},
            check=True,
        )
        seconds, found = time.perf_counter() - started, json.loads(answers.read_text())
        classes = found["classes"] and list(map(str, found["classes"]))
        metrics = contest.score(np.array(found["answers"]), classes)
    return {"metrics": metrics, "fit_s": seconds, "models": found["models"]}
