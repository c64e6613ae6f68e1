"""The stated error beside the real one, with only the target named. It is resumable.

The folder has NAME.csv.gz to train on, with the target last, and beside it the rows that come next:
NAME.future.csv.gz, NAME.new.csv.gz, or any other NAME.KIND.csv.gz.
"""

import argparse
import time
from pathlib import Path

import numpy as np

from benchmarks import runs
from benchmarks.runs import Result, Run, markdown_table
from ptarl_core.config.training import TrainConfig
from ptarl_core.insight import evaluate
from ptarl_core.preprocessing.loading import load_for_training
from ptarl_core.tables import (
    FileOptions,
    Limits,
    ReadOptions,
    RowSpec,
    inspect_table,
    rows_from_file,
)
from ptarl_core.training import train

_SPLITS = ("auto", "random")


def measure(run: Run, arguments: argparse.Namespace) -> Result:
    path, started = arguments.data / f"{run.dataset}.csv.gz", time.process_time()
    with path.open("rb") as file:
        info = inspect_table(file)
        config = TrainConfig(target=info.columns[-1].name, seed=run.seed, **run.options)
        table = load_for_training(file, info, ReadOptions(), config, features=True)
    model = train(table, config, device=arguments.device)
    seconds, predictor, card = time.process_time() - started, model.predictor, model.card
    assert card.split and card.metrics.test
    found, spec = {}, predictor.spec
    for other in path.parent.glob(f"{run.dataset}.*.csv.gz"):
        with other.open("rb") as file:
            wanted = RowSpec(spec.columns, [*predictor.features, spec.label_column])
            rows = rows_from_file(file, wanted, FileOptions(), Limits())
        kind, loss = other.name.split(".")[-3], "log_loss" if card.classes else "rmse"
        stated = (kind == "known" and card.metrics.test_known) or card.metrics.test
        real = evaluate(predictor, rows.table).metrics
        found[kind] = {
            "stated": stated[loss],
            "real": real[loss],
            "inside": real.get("coverage_90"),
        }
    return {"by": card.split.by, "cpu_s": seconds, "next": found}


def report(results: dict[str, dict[str, Result]]) -> str:
    """`results` are by table, and then by `split_by`."""
    rows, ratios = [], dict[str, list[list[float]]]()
    for name, (auto, random) in ((k, [x[by] for by in _SPLITS]) for k, x in results.items()):
        for kind, found in auto["next"].items():
            before, real = random["next"][kind], found["real"]
            figures = [
                real / found["stated"],
                real / before["real"],
                auto["cpu_s"] / random["cpu_s"],
            ]
            ratios.setdefault(kind, []).append(figures)
            inside = [
                f"{x['inside']:.0%}" if x["inside"] is not None else "" for x in (found, before)
            ]
            errors = (f"{x:.4g}" for x in (found["stated"], real, before["stated"], before["real"]))
            rows.append(
                [f"{name} ({kind})", auto["by"], *errors, *inside, *(f"{x:.2f}" for x in figures)]
            )
    for kind, figures_of in ratios.items():
        means = np.exp(np.log(figures_of).mean(axis=0))
        rows.append([f"geometric mean ({kind})", *[""] * 7, *(f"**{x:.2f}**" for x in means)])
    header = [
        "table",
        "split",
        "stated",
        "real",
        "stated, random",
        "real, random",
        "inside",
        "inside, random",
    ]
    return markdown_table([*header, "real / stated", "real / random's", "time / random's"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    runs.add_arguments(parser, "next_rows.jsonl")
    arguments = parser.parse_args()
    names = [
        p.name[:-7] for p in sorted(Path(arguments.data).glob("*.csv.gz")) if p.name.count(".") == 2
    ]
    planned = [Run(name, by, 0, {"split_by": by}) for name in names for by in _SPLITS]
    runs.run_all(planned, measure, arguments)
    done, results = runs.read_results(arguments.results), dict[str, dict[str, Result]]()
    for run in planned:
        if run.key in done:
            results.setdefault(run.dataset, {})[run.label] = done[run.key]
    print(report({name: found for name, found in results.items() if len(found) == len(_SPLITS)}))


if __name__ == "__main__":
    main()
