"""Reproduces the paper, and writes its tables and plots. `--seeds 10` is the paper's count.

Run again, it goes on where it stopped. A run's phase 1 is its baseline: the same backbone,
hyper-parameters and seed, stopped early on the same rows.
"""

import argparse
from itertools import chain
from pathlib import Path

import numpy as np
from scipy.stats import wilcoxon

from benchmarks import paper, runs
from benchmarks.runs import Groups, Result, Run, markdown_table

_FEWEST_PAIRS = 6  # with fewer, no outcome of the test is significant at 0.05


def train(run: Run, arguments: argparse.Namespace) -> Result:
    model = runs.train_run(run, arguments, share_phase1=True)
    is_drawn = (run.dataset, run.label, run.seed) == ("adult", "mlp", 0)
    figures = {"figures": model.figures.model_dump()} if is_drawn and model.figures else {}
    return runs.describe(model) | figures


def scores(results: list[Result]) -> tuple[np.ndarray, np.ndarray]:
    """Test RMSE or accuracy for each seed, without and with PTaRL."""
    metric = "rmse" if "rmse" in results[0]["metrics"]["test"] else "accuracy"
    without, with_ptarl = (
        np.array([result[key]["test"][metric] for result in results])
        for key in ("phase1_metrics", "metrics")
    )
    return without, with_ptarl


def gains(results: list[Result]) -> np.ndarray:
    """In percent; positive where PTaRL is better."""
    without, with_ptarl = scores(results)
    return (with_ptarl / without - 1) * (-100 if "rmse" in results[0]["metrics"]["test"] else 100)


def _cells(results: list[Result]) -> list[str]:
    spreads = [
        f"{s.mean():.3f} ± {s.std(ddof=1):.3f}" if len(s) > 1 else f"{s[0]:.3f}"
        for s in scores(results)
    ]
    n_capped = sum(any(p["stopped_by"] == "max_epochs" for p in r["phases"]) for r in results)
    return [*spreads, f"{gains(results).mean():+.1f}%", f"{len(results)} ({n_capped})"]


def _p_value(differences: np.ndarray) -> str:
    if np.count_nonzero(differences) < _FEWEST_PAIRS:
        return "too few"
    return f"{wilcoxon(differences).pvalue:.2g}"


def report(groups: Groups) -> str:
    columns = ["without", "with PTaRL", "gain", "seeds (at the cap)"]
    main = sorted(
        (key for key in groups if key[1] in paper.BACKBONES),
        key=lambda key: [*paper.WHOLE, *paper.MLP_ONLY].index(key[0]),
    )
    printed = {key: f"{a:.3f}, {b:.3f}" for key, (a, b) in paper.TABLE_1.items()}
    table_1 = [[*key, *_cells(groups[key]), printed.get(key, "")] for key in main]
    tests = []
    for backbone in paper.BACKBONES:
        if paired := [gains(groups[key]) for key in main if key[1] == backbone]:
            gain = np.concatenate(paired)
            wins = f"{(gain > 0).sum()} of {len(gain)}"
            tests.append([backbone, wins, f"{gain.mean():+.1f}%", _p_value(gain)])
    ablations = [
        [label, *_cells(groups[paper.CALIFORNIA, label]), note]
        for label, (_, note) in paper.ABLATIONS.items()
        if (paper.CALIFORNIA, label) in groups
    ]
    return "\n\n".join(
        [
            markdown_table(["data set", "backbone", *columns, "the paper"], table_1),
            markdown_table(["backbone", "runs that PTaRL wins", "mean gain", "Wilcoxon p"], tests),
            markdown_table(["California housing, MLP", *columns, "the paper"], ablations),
        ]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    runs.add_arguments(parser, "reproduction.jsonl")
    parser.add_argument("--max-epochs", type=int, default=200, help="of each phase")
    parser.add_argument("--cap", nargs="+", default=[], metavar="DATASET/BACKBONE=EPOCHS")
    parser.add_argument("--plots", type=Path, help="a folder for the plots; needs matplotlib")
    arguments = parser.parse_args()
    caps = {name: int(epochs) for name, _, epochs in (cap.partition("=") for cap in arguments.cap)}
    planned = paper.experiments(arguments.seeds, arguments.max_epochs, caps)
    runs.run_all(planned, train, arguments)
    groups = runs.grouped(planned, arguments.results)
    tables = report(groups)
    arguments.results.with_suffix(".md").write_text(tables + "\n")
    print(tables)
    if arguments.plots:
        from benchmarks import plots

        arguments.plots.mkdir(parents=True, exist_ok=True)
        measured = {key: gains(found) for key, found in groups.items() if key[1] in paper.BACKBONES}
        plots.draw_gains(measured, arguments.plots / "gains.png")
        for result in chain(*groups.values()):
            if "figures" in result:
                plots.draw_figures(result["figures"], arguments.plots / "pspace.png")


if __name__ == "__main__":
    main()
