"""Reads each row's segment name as a person would, and counts the rows that contradict theirs.

python -m benchmarks.names FOLDER...
"""

import argparse
import json
import operator
import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks import runs
from ptarl_core.classical.rules import Condition
from ptarl_core.config.training import TrainConfig
from ptarl_core.model.answers import Extras, with_extras
from ptarl_core.model.file import Model
from ptarl_core.tables.cells.conversion import label_cell, to_cells
from ptarl_core.tables.cells.infinities import with_infinities
from ptarl_core.tables.reader import inspect_table
from ptarl_core.tables.table import Categories, Table
from ptarl_core.training.run import train

_COMMA = re.compile(r', (?=(?:[^"]*"[^"]*")*[^"]*$)')
_OR = re.compile(r' n?or (?=(?:[^"]*"[^"]*")*[^"]*$)')
_PART = re.compile(r"(day of year|year|month|day|weekday|hour) of ")
_BOUND = re.compile(r"(>|<=|=) (\S+)")
_TESTS = {">": operator.gt, "<=": operator.le, "=": operator.eq}
_LARGE, _EPOCHS = 9_000, 4  # names do not depend on how long the networks learn


class NameReader:
    """It knows the table, and of the model only the cards and a text's score."""

    def __init__(self, model: Model, table: Table) -> None:
        self._model, self._table = model, table
        self._columns = {
            c.name if len(c.name) <= 28 else c.name[:25] + "...": c for c in model.card.features
        }

    def holds(self, name: str, conditions: list[Condition]) -> np.ndarray:
        met = np.ones(self._table.n_rows, bool)
        for phrase, condition in zip(_COMMA.split(name), conditions, strict=False):
            met &= self._phrase(phrase, condition)
        return met

    def _phrase(self, phrase: str, condition: Condition) -> np.ndarray:
        short, column = next(x for x in self._columns.items() if x[1].name == condition.column)
        values = self._table.values[column.name]
        if column.type == "text":
            encoder = self._model.predictor.encoder
            place = next(i for i, x in enumerate(encoder.numbers) if x.column == column.name)
            scores = pd.Series(next(encoder.unscaled(self._table, slice(None), place)))
            return _within(scores, phrase.rpartition("(score ")[2][:-1], float)
        if isinstance(values, Categories):
            return self._of_category(phrase.removeprefix(f"{short} "), values, condition)
        cells, read = pd.Series(with_infinities(values, column)), lambda x: float(x.rstrip("%"))
        if column.type == "datetime":
            cells, read = (
                pd.to_datetime(pd.Series(to_cells(values, column)), format="mixed"),
                pd.Timestamp,
            )
        if not phrase.startswith(f"{short} ") and (part := _PART.match(phrase)):
            phrase, read, clock = phrase[part.end() :], float, cells.dt
            hours = clock.hour + clock.minute / 60 + clock.second / 3600
            field = part[1].replace("weekday", "day of week").replace(" ", "_")
            cells = hours if field == "hour" else getattr(clock, field)
        phrase, is_missing = phrase.removeprefix(f"{short} "), cells.isna().to_numpy()
        if phrase in ("missing", "not missing"):
            return is_missing == (phrase == "missing")
        return np.where(is_missing, phrase.endswith(" or missing"), _within(cells, phrase, read))

    def _of_category(self, phrase: str, values: Categories, condition: Condition) -> np.ndarray:
        """A missing cell meets only a name that speaks of it."""
        column = self._table.column(condition.column)
        negation = re.match(r"(missing or )?(not|neither) ", phrase)
        words = _OR.split(phrase[negation.end() :] if negation else phrase.removeprefix("= "))

        def is_named(label: str) -> bool:
            if words[0].startswith("among "):
                is_kept = label_cell(label, column) in (condition.values or [])
                return (
                    is_kept if not negation else not is_kept and label in self._known(column.name)
                )
            spellings = [word.strip('"') for word in words if word != "missing"]
            return any(
                label.startswith(x[:-3]) if x.endswith("...") else label.lower() == x.lower()
                for x in spellings
            )

        of_missing = bool(negation[1]) if negation else "missing" in words
        met = [is_named(label) != bool(negation) for label in values.labels]
        return np.array([*met, of_missing])[values.codes]

    def _known(self, name: str) -> list[str]:
        return next(x.categories for x in self._model.predictor.spec.categories if x.column == name)


def _within(cells: pd.Series, text: str, read: Any) -> np.ndarray:
    if whole := re.match(r"(-?\d+)(?: \S+)? to (-?\d+)", text):
        return cells.isin(range(int(whole[1]), int(whole[2]) + 1)).to_numpy()
    bounds = [_TESTS[sign](cells, read(bound)) for sign, bound in _BOUND.findall(text)]
    assert bounds, text
    return np.all(bounds, axis=0)


def measure(model: Model, table: Table) -> dict[str, Any]:
    predictor, cards, reader = model.predictor, model.prototype_cards(), NameReader(model, table)
    answer = with_extras(predictor, predictor.predict(table), Extras(segment=True), {}, [])
    found = pd.DataFrame(answer.segments())
    spelled, n_false = predictor.spec.target.spellings, 0
    for (index, name), group in found.groupby(["index", "name"]):
        card, rows = cards[index], group.index
        if card.kind == "segment" and card.rule:
            n_false += (~reader.holds(name, card.rule.conditions)[rows]).sum()
        elif card.kind == "class" and spelled:
            labels = np.array(spelled)[answer.predictions.values[rows]]
            n_false += sum(name != f"predicted {model.card.target} = {x}" for x in labels)
        else:
            n_false += len(rows) * (card.kind == "extreme")
    classes = [card.rule is not None for card in cards if card.kind == "class"]
    return {
        "n_rows": table.n_rows,
        "n_false": int(n_false),
        "leaning": round(found["leans_to"].notna().mean(), 3),
        "classes_with_a_rule": f"{sum(classes)} of {len(classes)}" if classes else None,
    }


def tables_in(folder: Path) -> dict[Path, str | None]:
    """Each file, with its target if that is not its last column."""
    if not (listing := folder / "expected.json").exists():
        return dict.fromkeys(sorted(folder.glob("*.csv.gz")))
    return {folder / name: x.get("target") for name, x in json.loads(listing.read_text()).items()}


def load(path: Path, target: str | None) -> tuple[Table, TrainConfig]:
    with path.open("rb") as file:
        info = inspect_table(file)
    names = [column.name for column in info.columns]
    options: dict[str, Any] = {"split_column": "split"} if "split" in names else {}
    options |= {"max_epochs": _EPOCHS} if info.n_rows > _LARGE else {}
    config = TrainConfig(target=target if target in names else names[-1], **options)
    return runs.read_table(path, config), config


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+")
    for folder in parser.parse_args().folders:
        for path, target in tables_in(folder).items():
            table, config = load(path, target)
            print(path.name, measure(train(table, config), table), flush=True)


if __name__ == "__main__":
    main()
