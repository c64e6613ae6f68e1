"""How readable and how true the default recipe's prototypes are on held-out rows. Resumable."""

import argparse
import gzip
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.csv
from scipy.special import softmax
from sklearn.metrics import adjusted_rand_score

from benchmarks import runs
from benchmarks.planted import KINDS, planted_table
from benchmarks.runs import Result, Run, markdown_table
from ptarl_core.classical.rules import Condition
from ptarl_core.model import Model
from ptarl_core.preprocessing import Plan, make_plan
from ptarl_core.preprocessing.features import OTHER, part_of
from ptarl_core.tables import Table
from ptarl_core.tables.cells.conversion import to_cells
from ptarl_core.tables.table import Categories, Indices

_PLANTED_ROWS = 4_000
_PLANTED = {
    f"planted_{kind}_{task}": (kind, task) for kind in KINDS for task in ("binary", "regression")
}
_COLUMNS = {
    "largest": "median largest coordinate",
    "gap": "output against outcome",
    "f1": "rule F1",
    "n_idle": "idle: segments, extremes",
    "seeds": "adjusted Rand: seeds",
    "over_phase1": "over phase 1",
    "planted": "adjusted Rand: planted",
}


def measure(model: Model, table: Table, plan: Plan, part: str) -> Result:
    """Everything is worked out from what a user can see: the cards, and each row's coordinates."""
    rows, cards = plan.rows[part], model.prototype_cards()
    predicted, y = model.predictor.predict(table, rows), plan.y[rows]
    assert predicted.coordinates is not None and model.card.phase1_metrics
    leads, outputs = predicted.coordinates.argmax(axis=1), np.array([card.output for card in cards])
    gap = f1 = 0.0
    for card in cards:
        if not (led := leads == card.index).any():
            continue
        if plan.target.classes:
            true = np.bincount(y[led], minlength=len(card.output)) / led.sum()
            gap += led.mean() * np.abs(softmax(card.output) - true).max()
        else:
            gap += led.mean() * abs(card.output[0] - y[led].mean()) / y.std()
        if card.rule:  # a card with none scores 0
            met = np.ones(len(rows), bool)
            for condition in card.rule.conditions:
                met &= _meets(condition, model, table, rows)
            f1 += led.mean() * 2 * (met & led).sum() / (met.sum() + led.sum())
    idle = [card.kind == "extreme" for card in cards if card.index not in leads]
    loss = "log_loss" if plan.target.classes else "rmse"
    ours, phase1 = (dict(x)[part][loss] for x in (model.card.metrics, model.card.phase1_metrics))
    trained = plan.y[np.concatenate([plan.rows["train"], plan.rows["validation"]])]
    return {
        "task": plan.target.task,
        "n_prototypes": len(cards),
        "largest": float(np.median(predicted.coordinates.max(axis=1))),
        "gap": float(gap),
        "f1": float(f1),
        "n_idle": [idle.count(False), idle.count(True)],
        "in_range": loss != "rmse"
        or bool(trained.min() <= outputs.min() <= outputs.max() <= trained.max()),
        "over_phase1": ours / phase1,
        "leads": leads.tolist(),
    }


def _meets(condition: Condition, model: Model, table: Table, rows: Indices) -> np.ndarray:
    values, column = table.values[condition.column][rows], table.column(condition.column)
    if isinstance(values, Categories):
        named = np.array([cell in (condition.values or []) for cell in to_cells(values, column)])
        unseen = model.predictor.encoder.codes_in(column.name, values) == OTHER
        return np.select(
            [values.codes < 0, unseen], [condition.missing, bool(condition.unseen)], named
        )
    x, met = part_of(values, condition.part), np.full(len(rows), condition.values is None)
    if condition.above is not None:
        met &= x > _number(condition.above)
    if condition.at_most is not None:
        met &= x <= _number(condition.at_most)
    return np.where(np.isnan(x), condition.missing, met)


def _number(bound: float | str) -> float:
    if not isinstance(bound, str):
        return bound
    moment = bound if "-" in bound else f"1970-01-01T{bound}"
    return float(np.datetime64(moment, "s").astype(np.int64))


def train(run: Run, arguments: argparse.Namespace) -> Result:
    folder = next(f for f in arguments.folders if (f / f"{run.dataset}.csv.gz").exists())
    model = runs.train_run(
        run, argparse.Namespace(**vars(arguments) | {"data": folder}), share_phase1=True
    )
    table, config = runs.load(folder, run.dataset)
    plan = make_plan(table, config, run.seed)
    found: Result = {part: measure(model, table, plan, part) for part in ("validation", "test")}
    if run.dataset in _PLANTED:
        groups = planted_table(*_PLANTED[run.dataset], _PLANTED_ROWS)[1]
        for part, figures in found.items():
            figures["planted"] = adjusted_rand_score(groups[plan.rows[part]], figures["leads"])
    return found | {"metrics": model.card.metrics.model_dump()}


def report(by_dataset: dict[str, list[Result]]) -> str:
    """Each table's mean over its seeds; of idle prototypes, the most."""
    titles = "binary, regression", "more classes", "planted"
    groups: dict[str, list[dict[str, Any]]] = {title: [] for title in titles}
    for dataset, found in by_dataset.items():
        pairs = [adjusted_rand_score(a["leads"], b["leads"]) for a, b in combinations(found, 2)]
        row = {key: np.mean([r.get(key, np.nan) for r in found], axis=0) for key in _COLUMNS}
        row["seeds"] = np.mean(pairs or np.nan)
        row["n_idle"] = np.max([r["n_idle"] for r in found], axis=0)
        outside = "" if all(r["in_range"] for r in found) else ", outputs out of range"
        sizes = " or ".join(map(str, sorted({r["n_prototypes"] for r in found})))
        task = found[0]["task"]
        row |= {"name": f"{dataset} ({sizes}{outside})", "task": task}
        title = "more classes" if task == "multiclass" else "binary, regression"
        groups["planted" if dataset in _PLANTED else title].append(row)
    lines = []
    for title, rows in groups.items():
        if not rows:
            continue
        mean = {key: np.mean([row[key] for row in rows], axis=0) for key in _COLUMNS}
        mean["n_idle"] = np.max([row["n_idle"] for row in rows], axis=0)
        lines += [*map(_line, rows), _line(mean | {"name": f"**mean: {title}**"}, rows)]
    return markdown_table(["table (prototypes)", *_COLUMNS.values()], lines)


def _line(row: dict[str, Any], members: list[dict[str, Any]] | None = None) -> list[str]:
    cells = {
        key: "" if np.isnan(row[key]).any() else f"{np.mean(row[key]):.2f}" for key in _COLUMNS
    }
    cells["n_idle"] = ", ".join(map(str, row["n_idle"]))
    cells["over_phase1"] = f"{row['over_phase1']:.3f}"
    # Probabilities and standard deviations are averaged apart.
    gaps = {
        unit: [r["gap"] for r in members or [row] if (r["task"] == "regression") == bool(unit)]
        for unit in ("", " sd")
    }
    cells["gap"] = ", ".join(f"{np.mean(found):.3f}{unit}" for unit, found in gaps.items() if found)
    return [row["name"], *cells.values()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    runs.add_arguments(parser, "pspace.jsonl")
    parser.add_argument("more", type=Path, nargs="*", help="more such folders")
    parser.add_argument("--part", choices=["validation", "test"], default="validation")
    parser.set_defaults(seeds=2)
    arguments = parser.parse_args()
    generated = arguments.results.with_suffix(".planted")
    generated.mkdir(parents=True, exist_ok=True)
    for name, kind_and_task in _PLANTED.items():
        with gzip.open(generated / f"{name}.csv.gz", "wb") as file:
            pyarrow.csv.write_csv(planted_table(*kind_and_task, _PLANTED_ROWS)[0], file)
    arguments.folders = [arguments.data, *arguments.more, generated]
    files = [path for folder in arguments.folders for path in sorted(folder.glob("*.csv.gz"))]
    names = [path.name.removesuffix(".csv.gz") for path in files]
    planned = [Run(name, "ptarl", seed) for name in names for seed in range(arguments.seeds)]
    runs.run_all(planned, train, arguments)
    groups = runs.grouped(planned, arguments.results).items()
    print(report({name: [r[arguments.part] for r in found] for (name, _), found in groups}))


if __name__ == "__main__":
    main()
