from functools import partial
from typing import Annotated, Any

from fastapi import Query, Request, Response

from app.api import answers, bodies
from app.api.gate import Service, guarded_router
from app.api.protocols import mlflow
from app.api.row_bodies import receive_rows, rows_of
from app.api.schemas.models import Ref
from app.api.schemas.predictions import (
    ROWS_BODY,
    Invocation,
    InvocationResult,
    Predictions,
    PredictQuery,
)
from ptarl_core.answers import Extras
from ptarl_core.tables.options import FileOptions

router = guarded_router("/v1/models", "Predictions", "predict")

_CSV: dict[str, Any] = {"text/csv": {"schema": {"type": "string"}}}


@router.post(
    "/{ref}/predict",
    response_model=Predictions,
    responses={200: {"content": _CSV}},
    openapi_extra=bodies.documented(ROWS_BODY),
)
async def predict(
    ref: Ref, request: Request, query: Annotated[PredictQuery, Query()], services: Service
) -> Response:
    """Send JSON rows, or a file of any format that an upload takes. `Accept: text/csv` gives CSV.

    Columns are matched by name, and extra ones are ignored.
    """
    accepted = answers.qualities(request.headers.get("accept", ""))
    prefers_csv = accepted.get("text/csv", 0) > accepted.get("application/json", 0)
    async with receive_rows(request, services) as body:
        options, resident = body.upload.options(query), await services.residents.get(ref)
        render = partial(answers.as_csv if prefers_csv else answers.as_json, resident.id)
        if body.is_json():
            return await body.predict(resident, lambda: rows_of(body.json()), options, render)
        return await body.predict_file(resident, options, options, render)


@router.post(
    "/{ref}/invocations",
    response_model=InvocationResult,
    openapi_extra=bodies.documented(
        {"application/json": {"schema": Invocation.model_json_schema()}, **_CSV}
    ),
)
async def invoke(ref: Ref, request: Request, services: Service) -> Response:
    """Takes what MLflow's scoring server takes, and answers as it does."""
    async with receive_rows(request, services) as body:
        resident = await services.residents.get(ref)
        render = partial(mlflow.render, resident.id)
        if not body.is_json(mlflow.START):
            return await body.predict_file(resident, FileOptions(), Extras(), render)
        predictor = resident.model.predictor
        return await body.predict(
            resident, lambda: mlflow.rows_of(body.json(), predictor), Extras(), render
        )
