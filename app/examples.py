"""Small public tables that scikit-learn bundles, for the quick start and the OpenAPI page."""

import csv
import io
from typing import Literal

ExampleName = Literal["iris", "wine", "breast_cancer", "diabetes"]

_TARGETS = {
    "iris": "species",
    "wine": "cultivar",
    "breast_cancer": "diagnosis",
    "diabetes": "progression",
}


def example_csv(name: ExampleName) -> str:
    from sklearn import datasets  # slow to import, and `ptarl --help` must not be

    options = {"scaled": False} if name == "diabetes" else {}
    bunch = getattr(datasets, f"load_{name}")(**options)
    names = [feature.removesuffix(" (cm)").replace(" ", "_") for feature in bunch.feature_names]
    labels = bunch.target_names[bunch.target] if "target_names" in bunch else bunch.target
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow([*names, _TARGETS[name]])
    writer.writerows(
        [*row, label] for row, label in zip(bunch.data.tolist(), labels.tolist(), strict=True)
    )
    return text.getvalue()
