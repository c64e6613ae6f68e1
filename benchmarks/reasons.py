"""How long reasons take, and how often they are those of a long run against the real rows.

The long run uses no surrogate and no made-up row: it walks to the explained row from the table's
own rows on the other side of the cut.
"""

import argparse
import time
from pathlib import Path

import numpy as np

from benchmarks import runs
from ptarl_core.config.training import TrainConfig
from ptarl_core.insight.reasons import Explainer
from ptarl_core.model.answers import Extras, as_table
from ptarl_core.model.background import owners
from ptarl_core.model.predictor import Predictions, Predictor
from ptarl_core.preprocessing.encoder import Encoded
from ptarl_core.tables.rows import ParsedRows
from ptarl_core.tables.table import Floats
from ptarl_core.training.run import train

_N_REASONS = 4


def long_run(
    predictor: Predictor, rows: Encoded, found: Predictions, row: int, n_walks: int
) -> Floats:
    """Each column's strength as a reason for that row."""
    rng, n_columns = np.random.default_rng(row), len(predictor.features)
    output, others = 0, np.arange(len(rows))
    if found.probabilities is not None:
        output = found.values[row]
        others = np.flatnonzero(found.answers[:, output] < 1 / found.answers.shape[1])
    turns = np.argsort(rng.random((n_walks, n_columns)))
    turns[1::2] = n_columns - 1 - turns[:-1:2]
    is_ours = (turns[:, None] < np.arange(n_columns + 1)[:, None]).reshape(-1, n_columns)
    theirs = rows[np.repeat(np.resize(rng.permutation(others), n_walks), n_columns + 1)]
    of_numbers, of_categories = owners(predictor)
    mixed = Encoded(
        np.where(is_ours[:, of_numbers], rows.numbers[row], theirs.numbers),
        np.where(is_ours[:, of_categories], rows.categories[row], theirs.categories),
    )
    paths = predictor.predict_encoded(mixed).answers[:, output].reshape(n_walks, -1)
    values = np.take_along_axis(np.diff(paths), turns, axis=1).mean(axis=0)
    return np.abs(values) if found.probabilities is None else values


def measure(folder: Path, name: str, n_rows: int, n_checked: int, n_walks: int) -> list[str]:
    table, data = runs.load(folder, name)
    config = TrainConfig(target=data.target, ignore_columns=["split"])
    model, rng = train(table, config, device="cpu"), np.random.default_rng(0)
    predictor, order = model.predictor, np.resize(rng.permutation(table.n_rows), n_rows)

    started = time.process_time()
    parts = Explainer(model).answers(ParsedRows(table.take(order), {}), Extras(reasons=_N_REASONS))
    given = [row for part in parts for row in as_table(part).to_pylist()]
    seconds = time.process_time() - started

    encoded, names = predictor.encoder.encode(table), [c.name for c in predictor.features]
    found, tops, shared = predictor.predict_encoded(encoded), [], []
    for row, answer in zip(order[:n_checked], given, strict=False):
        strengths = long_run(predictor, encoded, found, row, n_walks)
        true = [names[k] for k in np.argsort(-strengths)[:_N_REASONS] if strengths[k] > 0]
        tops.append(answer["reason_1"] == true[0])
        shared += [x in {answer[f"reason_{k + 1}"] for k in range(_N_REASONS)} for x in true]
    shares = (f"{np.mean(matches):.1%}" for matches in (tops, shared))
    return [name, str(len(names)), f"{seconds:.1f}", *shares]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder of NAME.csv.gz")
    parser.add_argument("--datasets", nargs="+", default=["credit_g"])
    parser.add_argument("--rows", type=int, default=10_000, help="to time")
    parser.add_argument("--checked", type=int, default=200, help="rows that get a long run")
    parser.add_argument("--walks", type=int, default=400, help="of each long run")
    given = parser.parse_args()
    sizes = given.rows, given.checked, given.walks
    rows = [measure(given.data, name, *sizes) for name in given.datasets]
    header = ["table", "columns", "processor seconds", "same top reason", "of the top four found"]
    print(runs.markdown_table(header, rows))


if __name__ == "__main__":
    main()
