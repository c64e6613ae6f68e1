"""The rows that a model was scored on."""

import io
from collections.abc import Iterator
from typing import Annotated

import pyarrow as pa
import pyarrow.parquet as pq
from fastapi import Query, Request, Response

from app.api.answers import csv_pieces
from app.api.auth import guarded_router
from app.api.bodies.files import TABLE_FILES
from app.api.dependencies import Loaded, Service
from app.api.replies import TABLE_TYPES, Reply
from app.api.schemas.insights import EvaluationReport, HeldOutQuery, HeldOutRows, PartQuery
from app.api.work import long_json, long_reply
from app.services.runtime.control import WorkControl
from app.services.serving.held_out import open_held_out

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
        name = f"{loaded.name}-{loaded.version}" if loaded.name else loaded.id
        disposition = f'attachment; filename="{name}-{found.part}.{query.format}"'
        headers = {"Content-Disposition": disposition}
        return reply.response(pieces, TABLE_TYPES[query.format], headers)

    return await long_reply(request, services.lanes.insight, write, "Give a `limit`.")


@router.get("/{ref}/held-out/evaluation", response_model=EvaluationReport)
async def evaluate_held_out(
    loaded: Loaded, request: Request, query: Annotated[PartQuery, Query()], services: Service
) -> Response:
    """What evaluate tells, of those rows and answers."""

    def report() -> EvaluationReport:
        found = open_held_out(services.database, services.settings, loaded, query.part)
        return EvaluationReport(model_id=loaded.id, **dict(found.evaluation()))

    return await long_json(request, services.lanes.insight, report)


def _parquet(tables: Iterator[pa.Table]) -> bytes:
    pq.write_table(pa.concat_tables(tables).replace_schema_metadata(), file := io.BytesIO())
    return file.getvalue()
