"""The default recipe beside AutoGluon, on every table of a folder. It is resumable."""

import argparse
from pathlib import Path

import numpy as np

from benchmarks import contest, runs
from benchmarks.runs import Result, Run, markdown_table


def train(run: Run, arguments: argparse.Namespace) -> Result:
    if run.label == "split":
        return runs.describe(runs.train_run(run, arguments))
    return (contest.ours if run.label == "ptarl" else contest.theirs)(run, arguments)


def _found(
    planned: list[Run], results: dict[str, Result], dataset: str, label: str
) -> list[Result]:
    matching = (run for run in planned if (run.dataset, run.label) == (dataset, label))
    return [results[run.key] for run in matching if run.key in results]


def _loss(scores: list[Result]) -> float:
    return float(np.mean([own["rmse" if "rmse" in own else "log_loss"] for own in scores]))


def report(planned: list[Run], results: dict[str, Result]) -> str:
    rows, ratios = [], []
    for dataset in dict.fromkeys(run.dataset for run in planned):
        sides = [_found(planned, results, dataset, label) for label in ("ptarl", "autogluon")]
        if all(sides):
            own, theirs = (_loss([result["metrics"] for result in side]) for side in sides)
            seconds = (np.mean([result["fit_s"] for result in side]) for side in sides)
            ratios.append(own / theirs)
            figures = f"{own:.4g}", f"{theirs:.4g}", f"{own / theirs:.3f}"
            rows.append([dataset, *figures, ", ".join(f"{s:.0f}" for s in seconds)])
    if ratios:
        rows.append(["geometric mean", "", "", f"**{np.exp(np.log(ratios).mean()):.3f}**", ""])
    return markdown_table(["table", "ours", "AutoGluon", "ratio", "seconds"], rows)


def report_splits(planned: list[Run], results: dict[str, Result], part: str) -> str:
    rows = []
    for dataset in dict.fromkeys(run.dataset for run in planned):
        if found := _found(planned, results, dataset, "split"):
            scores = [result["metrics"][part] for result in found]
            accuracy = [own["accuracy"] for own in scores if "accuracy" in own]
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
    results = runs.read_results(arguments.results)
    print(report(planned, results))
    if arguments.split:
        print(f"\n{report_splits(planned, results, arguments.part)}")


if __name__ == "__main__":
    main()
