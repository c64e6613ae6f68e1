from functools import partial
from importlib.metadata import version
from typing import Annotated, Any

from fastapi import Depends, Query, Request, Response
from fastapi.responses import PlainTextResponse

from app.api import answers
from app.api.auth import guarded_router
from app.api.bodies import files
from app.api.bodies.rows import parse_rows, receive_rows
from app.api.dependencies import Loaded, Service, takes_prediction_key
from app.api.protocols import mlflow
from app.api.schemas.models import Ref
from app.api.schemas.predictions import (
    ROWS_BODY,
    Invocation,
    InvocationResult,
    PredictionReply,
    PredictQuery,
)
from ptarl_core.model import Extras
from ptarl_core.tables import FileOptions

router = guarded_router("/v1/models", "Predictions", "predict")

_CSV: dict[str, Any] = {"text/csv": {"schema": {"type": "string"}}}


@router.post(
    "/{ref}/predict",
    response_model=PredictionReply,
    responses={200: {"content": _CSV}},
    dependencies=[Depends(takes_prediction_key)],
    openapi_extra=files.documented(ROWS_BODY),
)
async def predict(
    ref: Ref, request: Request, query: Annotated[PredictQuery, Query()], services: Service
) -> Response:
    """Send JSON rows, or a file of any format that an upload takes. `Accept: text/csv` gives CSV.

    Columns are matched by name, and extra ones are ignored.
    """
    accepted = answers.qualities(request.headers.get("accept", ""))
    prefers_csv = accepted.get("text/csv", 0) > accepted.get("application/json", 0)
    lane = services.lanes.insight if query.reasons else services.lanes.bulk
    async with receive_rows(request, services, lane) as body:
        options, loaded = body.upload.options(query), await services.model_cache.get(ref)
        render = partial(answers.as_csv if prefers_csv else answers.as_json, loaded.id)
        if body.is_json():
            return await body.predict(
                loaded, partial(parse_rows, services.settings), options, render, options.given()
            )
        return await body.predict_file(loaded, options, options, render)


@router.post(
    "/{ref}/invocations",
    response_model=InvocationResult,
    dependencies=[Depends(takes_prediction_key)],
    openapi_extra=files.documented(
        {"application/json": {"schema": Invocation.model_json_schema()}, **_CSV}
    ),
)
async def invoke(ref: Ref, request: Request, services: Service) -> Response:
    """Takes what MLflow's scoring server takes, and answers as it does."""
    async with receive_rows(request, services, services.lanes.bulk) as body:
        loaded = await services.model_cache.get(ref)
        render = partial(mlflow.render, loaded.id)
        if not body.is_json(mlflow.START):
            return await body.predict_file(loaded, FileOptions(), Extras(), render)
        parse = partial(mlflow.parse, services.settings, loaded.model.predictor)
        return await body.predict(loaded, parse, Extras(), render)


@router.get("/{ref}/health", response_class=PlainTextResponse, name="mlflow_health")
@router.get("/{ref}/ping", response_class=PlainTextResponse)
async def mlflow_ping(_: Loaded) -> str:
    """As MLflow's scoring server: a blank line, once the model is loaded."""
    return "\n"


@router.get("/{ref}/version", response_class=PlainTextResponse)
async def mlflow_version(_: Loaded) -> str:
    """The version of this service, as MLflow's scoring server gives its own."""
    return version("ptarl")
