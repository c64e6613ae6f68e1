"""Predictions as JSON or as CSV."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import pyarrow as pa
from fastapi import Response
from pydantic_core import to_json

from app.api.replies import Piece, Reply
from app.services.serving.predictions import Answers
from ptarl_core.model import Answer, as_table, spell_labels
from ptarl_core.tables import csv_header, csv_rows

Render = Callable[[Answers, Reply], Response]

_MAX_HEADER_LENGTH = 3000
_CELLS_AT_ONCE = 8_192  # between these, other threads get a turn


def in_chunks(parts: Iterable[Answer]) -> Iterator[Answer]:
    """Small enough to be made into Python objects."""
    for answer in parts:
        n_coordinates = 0 if answer.coordinates is None else answer.coordinates.shape[1]
        size = max(1, _CELLS_AT_ONCE // (answer.target.n_outputs + n_coordinates))
        if len(answer) <= size:
            yield answer
        else:
            yield from (answer[start : start + size] for start in range(0, len(answer), size))


def as_json(model_id: str, answers: Answers, reply: Reply) -> Response:
    items = reply.json_items(map(json_rows, in_chunks(answers.parts)), answers.n_rows)
    head = b'{"model_id":"%b","predictions":[' % model_id.encode()
    return reply.response([head, *items, b'],"warnings":%b}' % to_json(answers.warnings)])


def as_csv(model_id: str, answers: Answers, reply: Reply) -> Response:
    pieces = csv_pieces(map(as_table, answers.parts), answers.n_rows, reply)
    return reply.response(pieces, "text/csv", side_headers(model_id, answers.warnings))


def csv_pieces(tables: Iterable[pa.Table], n_rows: int, reply: Reply) -> list[Piece]:
    pieces, n_done = [], 0
    for table in map(spell_labels, tables):
        pieces.append(
            reply.hold(csv_rows(table) if n_done else csv_header(table) + csv_rows(table))
        )
        n_done += len(table)
        reply.reached(n_done / n_rows)
    return pieces


def side_headers(model_id: str, warnings: list[str]) -> dict[str, str]:
    """For a body that has no room for them."""
    return {"PTaRL-Model-Id": model_id, "PTaRL-Warnings": _fit_header(warnings)}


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
    if (expected := answer.expected_values()) is not None:
        columns["expected_value"] = expected.tolist()
    columns["coordinates"] = absent if answer.coordinates is None else answer.coordinates.tolist()
    if answer.intervals is not None:
        columns["interval"] = _objects(["lower", "upper"], answer.intervals.tolist())
    if segments := answer.segments():
        columns["segment"] = segments
    if reasons := answer.reasons:
        columns["reasons"] = reasons.of_rows
        if reasons.threshold is not None:
            columns["threshold"] = [reasons.threshold] * len(answer)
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
