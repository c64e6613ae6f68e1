"""Predictions as JSON or as CSV."""

import csv
import io
import json
import re
from typing import Any

from fastapi import Response
from pydantic_core import to_json

from app.services.predictions import Answer
from ptarl_core.tables.cells.text import as_text

_MAX_HEADER_LENGTH = 3000
_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r\n]")
_NUMBER = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?")


def as_json(answer: Answer) -> Response:
    target, predictions = answer.target, answer.predictions
    values = predictions.values.tolist()
    absent = [None] * len(values)
    columns: dict[str, list[Any]] = {"prediction": values, "probabilities": absent}
    if target.classes and target.spellings and predictions.probabilities is not None:
        columns["prediction"] = [target.classes[index] for index in values]
        columns["probabilities"] = _objects(target.spellings, predictions.probabilities.tolist())
    columns["coordinates"] = absent if answer.coordinates is None else answer.coordinates.tolist()
    if answer.intervals is not None:
        columns["interval"] = _objects(["lower", "upper"], answer.intervals.tolist())
    if answer.kept:
        columns["keep"] = _objects(list(answer.kept), zip(*answer.kept.values(), strict=True))
    rows = _objects(list(columns), zip(*columns.values(), strict=True))
    body = {"model_id": answer.model_id, "predictions": rows, "warnings": answer.warnings}
    return Response(to_json(body, inf_nan_mode="null"), media_type="application/json")


def as_csv(answer: Answer) -> Response:
    target, predictions = answer.target, answer.predictions
    columns: dict[str, list[Any]] = {"prediction": predictions.values.tolist()}
    if target.spellings and predictions.probabilities is not None:
        labels = [inert(label) for label in target.spellings]
        columns["prediction"] = [labels[index] for index in columns["prediction"]]
        names = (f"probability_{label}" for label in target.spellings)
        columns |= zip(names, predictions.probabilities.T.tolist(), strict=True)
    if answer.intervals is not None:
        columns |= zip(
            ("interval_lower", "interval_upper"), answer.intervals.T.tolist(), strict=True
        )
    if answer.coordinates is not None:
        columns |= {f"coordinate_{k}": r for k, r in enumerate(answer.coordinates.T.tolist())}
    kept = {}
    for name, cells in answer.kept.items():
        while name in columns or name in kept:
            name = f"keep_{name}"
        kept[name] = [inert(as_text(cell) or "") for cell in cells]
    columns = kept | columns

    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(inert, columns))
    writer.writerows(zip(*columns.values(), strict=True))
    headers = {"PTaRL-Model-Id": answer.model_id, "PTaRL-Warnings": _fit_header(answer.warnings)}
    return Response(text.getvalue(), headers=headers, media_type="text/csv")


def inert(text: str) -> str:
    """Text that a spreadsheet would run as a formula gets the apostrophe that keeps it text."""
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def _objects(keys: list[str], rows: Any) -> list[dict[str, Any]]:
    return [dict(zip(keys, row, strict=True)) for row in rows]


def _fit_header(warnings: list[str]) -> str:
    """A JSON list in ASCII, short enough for proxies."""
    shown = list(warnings)
    while len(json.dumps(shown)) > _MAX_HEADER_LENGTH:
        shown.pop()
    if len(shown) < len(warnings):
        shown.append(f"And {len(warnings) - len(shown)} more; ask for JSON to see them.")
    return json.dumps(shown)
