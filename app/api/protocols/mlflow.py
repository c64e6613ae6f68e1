"""The bodies of MLflow's scoring server, and its reply."""

import re
from typing import Any

from fastapi import Response

from app.api.answers import json_list, side_headers
from app.api.bodies.rows import JsonRows, objects
from app.errors import InvalidRequestError
from ptarl_core.errors import listing
from ptarl_core.model import Answer, Predictor

FORMS = ("dataframe_split", "dataframe_records", "instances", "inputs")
START = re.compile(rb'\s*\{\s*"(%b|params)"\s*:\s*[\[{]' % "|".join(FORMS).encode())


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


def render(model_id: str, answer: Answer) -> Response:
    content = b'{"predictions":%b}' % json_list(answer, Answer.labels)
    return Response(content, 200, side_headers(model_id, answer), "application/json")


def _of_lists(rows: Any, columns: Any, predictor: Predictor, place: str) -> JsonRows:
    if not isinstance(rows, list):
        raise InvalidRequestError(f"{place}: send a list of rows.")
    rows = [row if isinstance(row, list) else [row] for row in rows]
    features = [column.name for column in predictor.features]
    if columns is not None and not isinstance(columns, list):
        raise InvalidRequestError("dataframe_split.columns: send a list of names.")
    # pandas numbers the columns of a frame that has no names.
    if columns is None or (columns == list(range(len(columns))) and "0" not in features):
        spec = predictor.spec
        unknown = (spec.target.name, spec.config.split_column)
        inputs = [column.name for column in spec.columns if column.name not in unknown]
        columns = inputs if rows and len(rows[0]) == len(inputs) else features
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
