"""The bodies of MLflow's scoring server, and its reply."""

import re
from collections.abc import Callable
from typing import Any

from fastapi import Response

from app.api.answers import side_headers
from app.api.bodies.rows import JsonRows, document_of, objects
from app.api.protocols.positions import names_by_position
from app.api.replies import JSON, Reply
from app.errors import InvalidRequestError
from app.services.serving.predictions import Answers
from app.settings import Settings
from ptarl_core.errors import listing
from ptarl_core.model import Answer, Predictor

FORMS = ("dataframe_split", "dataframe_records", "instances", "inputs")
START = re.compile(rb'\s*\{\s*"(%b|params)"\s*:\s*[\[{]' % "|".join(FORMS).encode())


def parse(
    settings: Settings, predictor: Predictor, body: bytes, check_rows: Callable[[int], None] | None
) -> JsonRows:
    def check_list(length: int) -> None:
        if check_rows and length > settings.max_columns:  # else it may be `columns`
            check_rows(length)

    return rows_of(document_of(settings, body, check_list), predictor)


def rows_of(document: Any, predictor: Predictor) -> JsonRows:
    given = [form for form in FORMS if isinstance(document, dict) and form in document]
    if len(given) != 1:
        raise InvalidRequestError(f"Send an object with exactly one of {listing(FORMS)}.")
    form, value = given[0], document[given[0]]
    if form == "dataframe_split":
        if not isinstance(value, dict) or "data" not in value:
            raise InvalidRequestError(f'{form}: send {{"columns": [...], "data": [[...]]}}.')
        return _of_lists(value["data"], value.get("columns"), predictor, f"{form}.data")
    if isinstance(value, dict) and form != "dataframe_records":
        return _of_columns(value, form)
    if isinstance(value, list) and value and not isinstance(value[0], dict):
        return _of_lists(value, None, predictor, form)
    return objects(value, form)


def render(model_id: str, answers: Answers, reply: Reply) -> Response:
    items = reply.json_items(map(Answer.labels, answers.parts), answers.n_rows)
    headers = side_headers(model_id, answers.warnings)
    return reply.response([b'{"predictions":[', *items, b"]}"], JSON, headers)


def _of_lists(rows: Any, columns: Any, predictor: Predictor, place: str) -> JsonRows:
    if not isinstance(rows, list):
        raise InvalidRequestError(f"{place}: send a list of rows.")
    rows = [row if isinstance(row, list) else [row] for row in rows]
    features = [column.name for column in predictor.features]
    if columns is not None and not isinstance(columns, list):
        raise InvalidRequestError("dataframe_split.columns: send a list of names.")
    # pandas numbers the columns of a frame that has no names.
    if columns is None or (columns == list(range(len(columns))) and "0" not in features):
        columns = names_by_position(predictor, len(rows[0]) if rows else 0)
    names = [str(name) for name in columns]
    if len(set(names)) < len(names):
        raise InvalidRequestError("dataframe_split.columns: a name stands twice.")
    for number, row in enumerate(rows, 1):
        if len(row) != len(names):
            raise InvalidRequestError(
                f"{place}: row {number} has {len(row)} values, and needs {len(names)}: "
                f"{listing(names)}."
            )
    return [dict(zip(names, row, strict=True)) for row in rows]


def _of_columns(columns: dict[str, Any], place: str) -> JsonRows:
    lists = [cells if isinstance(cells, list) else [cells] for cells in columns.values()]
    if len({len(cells) for cells in lists}) > 1:
        raise InvalidRequestError(f"{place}: the columns differ in length.")
    return [
        {
            name: cell[0] if isinstance(cell, list) and len(cell) == 1 else cell
            for name, cell in zip(columns, row, strict=True)
        }
        for row in zip(*lists, strict=True)
    ]
