"""Each algorithm that is no network, at its defaults: test log-loss or RMSE, and seconds."""

import argparse

from benchmarks import runs
from benchmarks.runs import Result, Run, markdown_table
from ptarl_core.base.ranking import loss_metric
from ptarl_core.classical import METHODS
from ptarl_core.errors import ConfigError


def train(run: Run, arguments: argparse.Namespace) -> Result:
    try:
        card = runs.train_run(run, arguments).card
    except ConfigError:  # it does not do this task
        return {"loss": None}
    assert card.metrics.test
    return {"loss": card.metrics.test[loss_metric(card.task, None)]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    runs.add_arguments(parser, "algorithms.jsonl")
    parser.add_argument(
        "--datasets", nargs="+", default=["credit_g", "adult", "wine_quality", "california_housing"]
    )
    arguments = parser.parse_args()
    planned = {
        name: [Run(d, name, 0, {"algorithm": name}) for d in arguments.datasets] for name in METHODS
    }
    runs.run_all([run for row in planned.values() for run in row], train, arguments)
    results = runs.read_results(arguments.results)

    def cell(run: Run) -> str:
        result = results.get(run.key, {})
        return f"{result['loss']:.3f} ({result['seconds']:.0f} s)" if result.get("loss") else ""

    rows = [[f"`{name}`", *map(cell, row)] for name, row in planned.items()]
    print(markdown_table(["", *arguments.datasets], rows))


if __name__ == "__main__":
    main()
