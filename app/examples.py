"""Small public tables that scikit-learn bundles, for the quick start and the OpenAPI page."""

import csv
import io
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal

ExampleName = Literal["iris", "wine", "breast_cancer", "diabetes"]

_TARGETS = {
    "iris": "species",
    "wine": "cultivar",
    "breast_cancer": "diagnosis",
    "diabetes": "progression",
}


def example_csv(name: ExampleName) -> str:
    names, rows = _iris() if name == "iris" else _load(name)
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([[*names, _TARGETS[name]], *rows])
    return text.getvalue()


def _iris() -> tuple[list[str], list[list[Any]]]:
    """From scikit-learn's file: every API process shows it, and must not import the library."""
    spec = find_spec("sklearn")
    assert spec and spec.origin
    lines = (Path(spec.origin).parent / "datasets/data/iris.csv").read_text().splitlines()
    (_, _, *species), *rows = csv.reader(lines)
    names = ["sepal_length", "sepal_width", "petal_length", "petal_width"]
    return names, [[*cells, species[int(label)]] for *cells, label in rows]


def _load(name: ExampleName) -> tuple[list[str], list[list[Any]]]:
    from sklearn import datasets  # slow to import, and `ptarl --help` must not be

    options = {"scaled": False} if name == "diabetes" else {}
    bunch = getattr(datasets, f"load_{name}")(**options)
    names = [feature.replace(" ", "_") for feature in bunch.feature_names]
    labels = bunch.target_names[bunch.target] if "target_names" in bunch else bunch.target
    pairs = zip(bunch.data.tolist(), labels.tolist(), strict=True)
    return names, [[*row, label] for row, label in pairs]
