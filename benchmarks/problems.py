"""Intervals in each fifth of the predictions, the losses, and free text beside TF-IDF."""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegressionCV
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline

from benchmarks import runs
from ptarl_core.config.training import TrainConfig
from ptarl_core.insight.metrics import poisson_deviance, regression_metrics
from ptarl_core.preprocessing.plan import make_plan
from ptarl_core.tables.table import Categories
from ptarl_core.training.run import fit


def regression(folder: Path, dataset: str, loss: Any, algorithms: list[Any]) -> list[list[str]]:
    table, data = runs.load(folder, dataset)
    plan, rows = make_plan(table, data, 0), []
    y = plan.y[tested := plan.rows["test"]]
    for algorithm in algorithms:
        for trained_by in (None, loss):
            config = TrainConfig(**dict(data), algorithm=algorithm, loss=trained_by)
            predictor = fit(table, config).model.predictor
            found = predictor.predict(table, tested)
            low, high = predictor.intervals(found, 0.9).T
            is_covered = ((low <= y) & (y <= high))[np.argsort(found.values)]
            fifths = ", ".join(f"{part.mean():.0%}" for part in np.array_split(is_covered, 5))
            scores = [regression_metrics(y, found.values)[name] for name in ("rmse", "mae")]
            scores.append(poisson_deviance(y, found.values, None))
            figures = (f"{score:.5g}" for score in scores)
            rows.append([f"{dataset} ({len(y)})", algorithm, trained_by or "", *figures, fifths])
    return rows


def text(folder: Path, dataset: str, column: str) -> str:
    """Both learn from the training and validation rows."""
    target = runs.load(folder, dataset)[1].target
    config = TrainConfig(target=target, split_column="split", text_columns=[column])
    table = runs.read_table(folder / f"{dataset}.csv.gz", config)
    plan, texts = make_plan(table, config, 0), table.values[column]
    assert isinstance(texts, Categories)
    cells, tested = np.array([*texts.labels, ""], object)[texts.codes], plan.rows["test"]
    given = np.concatenate([plan.rows["train"], plan.rows["validation"]])
    ours = fit(table, config).model.predictor.predict(table, tested).answers[:, 1]
    scores = [f"ours {roc_auc_score(plan.y[tested], ours):.3f}"]
    for longest in (1, 2):
        words = TfidfVectorizer(ngram_range=(1, longest), min_df=2, sublinear_tf=True)
        linear = LogisticRegressionCV(
            Cs=[1, 10, 100], l1_ratios=(0,), scoring="roc_auc", use_legacy_attributes=False
        )
        peer = make_pipeline(words, linear).fit(cells[given], plan.y[given])
        score = roc_auc_score(plan.y[tested], peer.decision_function(cells[tested]))
        scores.append(f"TF-IDF of up to {longest} words {score:.3f}")
    return f"Test ROC AUC on {dataset}: {', '.join(scores)}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder of NAME.csv.gz")
    parser.add_argument("--losses", nargs="+", default=[], metavar="DATASET=LOSS")
    parser.add_argument("--algorithms", nargs="+", default=["ptarl", "lightgbm"])
    parser.add_argument("--text", nargs="+", default=[], metavar="DATASET=COLUMN")
    arguments, rows = parser.parse_args(), []
    for dataset, _, loss in (pair.partition("=") for pair in arguments.losses):
        rows += regression(arguments.data, dataset, loss, arguments.algorithms)
    header = ["table (test rows)", "algorithm", "loss", "RMSE", "MAE", "Poisson deviance"]
    print(runs.markdown_table([*header, "inside the 90% interval, by fifths"], rows))
    for dataset, _, column in (pair.partition("=") for pair in arguments.text):
        print(text(arguments.data, dataset, column))


if __name__ == "__main__":
    main()
