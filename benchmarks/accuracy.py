"""The default recipe beside default CatBoost, on every table of a folder. It is resumable."""

import argparse
from typing import Any

import numpy as np

from benchmarks import runs
from benchmarks.runs import Result, Run, markdown_table
from ptarl_core.insight.metrics import classification_metrics, regression_metrics
from ptarl_core.preprocessing.encoder import Encoder
from ptarl_core.preprocessing.plan import make_plan

_CATBOOST = {"algorithm": "catboost"}


def train(run: Run, arguments: argparse.Namespace) -> Result:
    if run.options == _CATBOOST:
        return _train_catboost(run, arguments)
    return runs.describe(runs.train_run(run, arguments, share_phase1=True))


def _train_catboost(run: Run, arguments: argparse.Namespace) -> Result:
    """Its defaults, with early stopping, on our features: dates in parts, categories as such."""
    import catboost
    import pandas

    table, config = runs.load(arguments.data, run.dataset)
    plan = make_plan(table, config, run.seed)
    encoded = Encoder.fit(table, plan.features, plan.rows["train"], "standard").encode(table)
    categories = pandas.DataFrame(encoded.categories).add_prefix("category")
    x = pandas.DataFrame(encoded.numbers).add_prefix("number").join(categories)
    parts: dict[str, Any] = {part: (x.iloc[rows], plan.y[rows]) for part, rows in plan.rows.items()}
    model = (catboost.CatBoostClassifier if plan.target.classes else catboost.CatBoostRegressor)(
        cat_features=list(categories),
        early_stopping_rounds=100,
        random_seed=run.seed,
        thread_count=arguments.threads,
        allow_writing_files=False,
        verbose=False,
    ).fit(*parts.pop("train"), eval_set=parts["validation"])
    metrics = {}
    for part, (rows, y) in parts.items():
        if plan.target.classes:
            probabilities = model.predict_proba(rows)
            metrics[part] = classification_metrics(y, probabilities.argmax(1), probabilities)
        else:
            metrics[part] = regression_metrics(y, model.predict(rows))
    return {"metrics": metrics}


def report(planned: list[Run], results: dict[str, Result], part: str) -> str:
    def found(dataset: str, label: str) -> list[Result]:
        matching = (run for run in planned if (run.dataset, run.label) == (dataset, label))
        return [results[run.key] for run in matching if run.key in results]

    def mean(of: list[Result], metric: str, key: str = "metrics") -> float:
        return float(np.mean([result[key][part][metric] for result in of]))

    rows, ratios = [], []
    for dataset in dict.fromkeys(run.dataset for run in planned):
        ours, trees = found(dataset, "ptarl"), found(dataset, "catboost")
        if not ours or not trees:
            continue
        is_regression = "rmse" in ours[0]["metrics"][part]
        loss = "rmse" if is_regression else "log_loss"
        own, theirs = mean(ours, loss), mean(trees, loss)
        ratios.append([own / theirs, own / mean(ours, loss, "phase1_metrics")])
        accuracy = (
            "" if is_regression else f"{mean(ours, 'accuracy'):.4f}, {mean(trees, 'accuracy'):.4f}"
        )
        rows.append(
            [
                f"{dataset} ({len(ours)}, {len(trees)})",
                f"{own:.4g}, {theirs:.4g}",
                *(f"{ratio:.3f}" for ratio in ratios[-1]),
                accuracy,
                f"{mean(ours, 'coverage_90' if is_regression else 'calibration_error'):.3f}",
            ]
        )
    if ratios:
        means = np.exp(np.log(ratios).mean(axis=0))
        rows.append(["geometric mean", "", *(f"**{value:.3f}**" for value in means), "", ""])
    header = [
        "data set (seeds)",
        "log-loss or RMSE: ours, CatBoost",
        "over CatBoost",
        "over phase 1",
        "accuracy: ours, CatBoost",
        "calibration error, or 90% coverage",
    ]
    return markdown_table(header, rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    runs.add_arguments(parser, "accuracy.jsonl")
    parser.add_argument("--part", choices=["validation", "test"], default="validation")
    arguments = parser.parse_args()
    files = sorted(arguments.data.glob("*.csv.gz"), key=lambda path: path.stat().st_size)
    planned = [
        Run(path.name.removesuffix(".csv.gz"), label, seed, options)
        for seed in range(arguments.seeds)
        for path in files
        for label, options in (("ptarl", {}), ("catboost", _CATBOOST))
    ]
    runs.run_all(planned, train, arguments)
    print(report(planned, runs.read_results(arguments.results), arguments.part))


if __name__ == "__main__":
    main()
