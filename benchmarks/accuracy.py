"""The default recipe beside AutoGluon, on every table of a folder. It is resumable."""

import argparse
from pathlib import Path

import numpy as np

from benchmarks import contest, runs
from benchmarks.runs import Groups, Result, Run, markdown_table


def train(run: Run, arguments: argparse.Namespace) -> Result:
    if run.label == "split":
        return runs.describe(runs.train_run(run, arguments))
    return (contest.ours if run.label == "ptarl" else contest.theirs)(run, arguments)


def _loss(scores: list[Result]) -> float:
    return float(np.mean([each["rmse" if "rmse" in each else "log_loss"] for each in scores]))


def report(groups: Groups) -> str:
    rows, ratios = [], []
    for dataset in dict.fromkeys(dataset for dataset, _ in groups):
        sides = [groups.get((dataset, label), []) for label in ("ptarl", "autogluon")]
        if all(sides):
            ours, theirs = (_loss([result["metrics"] for result in side]) for side in sides)
            seconds = (np.mean([result["fit_s"] for result in side]) for side in sides)
            ratios.append(ours / theirs)
            figures = f"{ours:.4g}", f"{theirs:.4g}", f"{ours / theirs:.3f}"
            rows.append([dataset, *figures, ", ".join(f"{s:.0f}" for s in seconds)])
    if ratios:
        rows.append(["geometric mean", "", "", f"**{np.exp(np.log(ratios).mean()):.3f}**", ""])
    return markdown_table(["table", "ours", "AutoGluon", "ratio", "seconds"], rows)


def report_splits(groups: Groups, part: str) -> str:
    rows = []
    for (dataset, label), found in groups.items():
        if label == "split":
            scores = [result["metrics"][part] for result in found]
            accuracy = [each["accuracy"] for each in scores if "accuracy" in each]
            shown = f"{np.mean(accuracy):.4f}" if accuracy else ""
            rows.append([dataset, str(len(found)), f"{_loss(scores):.4g}", shown])
    return markdown_table(["with its own split", "seeds", "log-loss or RMSE", "accuracy"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    runs.add_arguments(parser, "accuracy.jsonl")
    parser.add_argument("--part", choices=["validation", "test"], default="validation")
    parser.add_argument("--autogluon", type=Path, help="its virtual environment")
    parser.add_argument("--time-limit", type=float, default=90, help="AutoGluon's, in seconds")
    parser.add_argument("--equal-time", action="store_true", help="ours gets that limit too")
    parser.add_argument("--split", nargs="+", default=[], help="also train these by their splits")
    arguments = parser.parse_args()
    files = sorted(arguments.data.glob("*.csv.gz"), key=lambda path: path.stat().st_size)
    names, seeds = [path.name.removesuffix(".csv.gz") for path in files], range(arguments.seeds)
    theirs = {"part": arguments.part, "seconds": arguments.time_limit}
    ours = theirs | ({} if arguments.equal_time else {"seconds": None})
    planned = [Run(name, "autogluon", 0, theirs | {"by": "autogluon"}) for name in names]
    planned += [Run(name, "ptarl", seed, ours) for seed in seeds for name in names]
    planned += [Run(name, "split", seed) for seed in seeds for name in arguments.split]
    # Without its environment, AutoGluon's results are those that the file has already.
    runnable = [run for run in planned if arguments.autogluon or run.label != "autogluon"]
    runs.run_all(runnable, train, arguments)
    groups = runs.grouped(planned, arguments.results)
    print(report(groups))
    if arguments.split:
        print(f"\n{report_splits(groups, arguments.part)}")


if __name__ == "__main__":
    main()
