"""The rows that a model was scored on, and what they tell of it."""

import io
from collections.abc import Iterator
from typing import Annotated

import pyarrow as pa
import pyarrow.parquet as pq
from fastapi import Query, Request, Response
from fastapi.responses import HTMLResponse

from app.api.answers import csv_pieces
from app.api.auth import guarded_router
from app.api.bodies.files import TABLE_FILES
from app.api.dependencies import Loaded, Service
from app.api.replies import TABLE_TYPES, Reply
from app.api.schemas.insights import (
    EvaluationReport,
    HeldOutEvaluationQuery,
    HeldOutQuery,
    HeldOutRows,
    ModelReportQuery,
)
from app.api.work import long_json, long_reply
from app.services.runtime.control import WorkControl
from app.services.serving.held_out import open_held_out
from app.services.serving.insights import at_threshold
from app.services.serving.model_cache import LoadedModel
from app.services.serving.reports import write_report
from ptarl_core.insight import answer_held_out, evaluation_of

router = guarded_router("/v1/models", "Insight", "admin")

_JSON_ROWS_AT_ONCE = 256


@router.get(
    "/{ref}/held-out", response_model=HeldOutRows, responses={200: {"content": TABLE_FILES}}
)
async def download_held_out(
    loaded: Loaded, request: Request, query: Annotated[HeldOutQuery, Query()], services: Service
) -> Response:
    """The rows behind the model's scores, each answered by a part of it that did not learn it."""

    def write(reply: Reply, _: WorkControl) -> Response:
        found = open_held_out(services.database, services.settings, loaded, query.part)
        held = found.sample(query.limit)
        tables, rows = found.tables(held), held.rows
        if query.format == "json":
            batches = (b for table in tables for b in table.to_batches(_JSON_ROWS_AT_ONCE))
            items = reply.json_items((batch.to_pylist() for batch in batches), len(rows))
            head = {"model_id": loaded.id, "part": found.part}
            return reply.json_object(head, "rows", items)
        is_csv = query.format == "csv"
        pieces = csv_pieces(tables, len(rows), reply) if is_csv else [reply.hold(_parquet(tables))]
        disposition = f'attachment; filename="{_stem(loaded)}-{found.part}.{query.format}"'
        headers = {"Content-Disposition": disposition}
        return reply.response(pieces, TABLE_TYPES[query.format], headers)

    return await long_reply(request, services.lanes.insight, write, "Give a `limit`.")


@router.get("/{ref}/held-out/evaluation", response_model=EvaluationReport)
async def evaluate_held_out(
    loaded: Loaded,
    request: Request,
    query: Annotated[HeldOutEvaluationQuery, Query()],
    services: Service,
) -> Response:
    """What evaluate tells, of those rows and answers."""

    def report() -> EvaluationReport:
        model = at_threshold(loaded.model, query.threshold)
        found = open_held_out(services.database, services.settings, loaded, query.part)
        answered = answer_held_out(model.predictor, found.table, found.held)
        evaluation = evaluation_of(answered, query.by, model.card.split)
        return EvaluationReport(model_id=loaded.id, **dict(evaluation))

    return await long_json(request, services.lanes.insight, report)


@router.get("/{ref}/report", response_class=HTMLResponse)
async def download_report(
    loaded: Loaded, request: Request, query: Annotated[ModelReportQuery, Query()], services: Service
) -> Response:
    """One HTML file to read, print and sign. It has no script, and loads nothing."""

    def write(reply: Reply, control: WorkControl) -> Response:
        asked = query.by, query.part, query.dataset_id
        page = write_report(services.database, services.settings, loaded, *asked, control)
        headers = {"Content-Disposition": f'inline; filename="{_stem(loaded)}-report.html"'}
        return reply.response([reply.hold(page.encode())], "text/html", headers)

    return await long_reply(request, services.lanes.insight, write)


def _stem(loaded: LoadedModel) -> str:
    return f"{loaded.name}-{loaded.version}" if loaded.name else loaded.id


def _parquet(tables: Iterator[pa.Table]) -> bytes:
    pq.write_table(pa.concat_tables(tables).replace_schema_metadata(), file := io.BytesIO())
    return file.getvalue()
