"""Predictions as JSON or as CSV."""

import json
import re
from collections.abc import Callable
from typing import Any

from fastapi import Response
from pydantic_core import to_json

from ptarl_core.model import Answer, as_table, spell_labels
from ptarl_core.tables import csv_header, csv_rows

_MAX_HEADER_LENGTH = 3000
_CELLS_AT_ONCE = 8_192  # between these, other threads get a turn


def json_list(answer: Answer, items: Callable[[Answer], list[Any]]) -> bytes:
    n_coordinates = 0 if answer.coordinates is None else answer.coordinates.shape[1]
    size = max(1, _CELLS_AT_ONCE // (answer.target.n_outputs + n_coordinates))
    if len(answer) <= size:
        return to_json(items(answer), inf_nan_mode="null")
    chunks = (answer[start : start + size] for start in range(0, len(answer), size))
    return b"[%b]" % b",".join(to_json(items(chunk), inf_nan_mode="null")[1:-1] for chunk in chunks)


def as_json(model_id: str, answer: Answer) -> Response:
    parts = model_id.encode(), json_list(answer, json_rows), to_json(answer.warnings)
    body = b'{"model_id":"%b","predictions":%b,"warnings":%b}' % parts
    return Response(body, media_type="application/json")


def as_csv(model_id: str, answer: Answer) -> Response:
    table = spell_labels(as_table(answer))
    body = csv_header(table) + csv_rows(table)
    return Response(body, headers=side_headers(model_id, answer), media_type="text/csv")


def side_headers(model_id: str, answer: Answer) -> dict[str, str]:
    """For a body that has no room for them."""
    return {"PTaRL-Model-Id": model_id, "PTaRL-Warnings": _fit_header(answer.warnings)}


def qualities(accept: str) -> dict[str, float]:
    found = {}
    for part in accept.lower().split(","):
        quality = re.search(r";\s*q=([01](\.[0-9]*)?)", part)
        found[part.partition(";")[0].strip()] = float(quality[1]) if quality else 1.0
    return found


def json_rows(answer: Answer) -> list[dict[str, Any]]:
    spellings, probabilities = answer.target.spellings, answer.predictions.probabilities
    absent = [None] * len(answer)
    columns: dict[str, list[Any]] = {"prediction": answer.labels(), "probabilities": absent}
    if spellings and probabilities is not None:
        columns["probabilities"] = _objects(spellings, probabilities.tolist())
    columns["coordinates"] = absent if answer.coordinates is None else answer.coordinates.tolist()
    if answer.intervals is not None:
        columns["interval"] = _objects(["lower", "upper"], answer.intervals.tolist())
    if segments := answer.segments():
        columns["segment"] = segments
    if answer.kept:
        columns["keep"] = _objects(list(answer.kept), zip(*answer.kept.values(), strict=True))
    return _objects(list(columns), zip(*columns.values(), strict=True))


def _objects(keys: list[str], rows: Any) -> list[dict[str, Any]]:
    return [dict(zip(keys, row, strict=True)) for row in rows]


def _fit_header(warnings: list[str]) -> str:
    """A JSON list in ASCII, short enough for proxies."""
    shown = warnings[:100]
    while len(json.dumps(shown)) > _MAX_HEADER_LENGTH:
        shown.pop()
    if len(shown) < len(warnings):
        shown.append(f"And {len(warnings) - len(shown)} more; ask for JSON to see them.")
    return json.dumps(shown)
