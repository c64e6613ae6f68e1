import codecs
import re
from typing import Annotated, Any

from fastapi import Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.exceptions import RequestValidationError
from pydantic import ValidationError

from app.api import answers, bodies
from app.api.gate import Service, guarded_router
from app.api.schemas.models import Ref
from app.api.schemas.predictions import Predictions, PredictQuery, PredictRequest
from app.services.predictions import Wanted
from ptarl_core.tables.files.unpacking import peek

router = guarded_router("/v1/models", "Predictions", "predict")

_ROW = {"sepal_length": 5.1, "sepal_width": 3.5, "petal_length": 1.4, "petal_width": 0.2}
_BODY = {
    "application/json": {"schema": PredictRequest.model_json_schema(), "example": {"rows": [_ROW]}},
    "text/csv": {"schema": {"type": "string"}, "example": f"{','.join(_ROW)}\n6.7,3.0,5.2,2.3\n"},
    "multipart/form-data": bodies.FORM,
}
_ROWS_OBJECT = re.compile(rb'\s*\{\s*"rows"\s*:\s*\[')


@router.post(
    "/{ref}/predict",
    response_model=Predictions,
    responses={200: {"content": {"text/csv": {"schema": {"type": "string"}}}}},
    openapi_extra=bodies.documented(_BODY),
)
async def predict(
    ref: Ref, request: Request, query: Annotated[PredictQuery, Query()], services: Service
) -> Response:
    """Send JSON rows, or a file of any format that an upload takes. `Accept: text/csv` gives CSV.

    Columns are matched by name, and extra ones are ignored.
    """
    media_type = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    render = answers.as_csv if _prefers_csv(request.headers.get("accept", "")) else answers.as_json

    def answer(upload: bodies.Upload) -> Response:
        options = upload.options(query)
        wanted = Wanted(options.coordinates, options.interval, options.keep or [])
        if media_type == "application/json" or _ROWS_OBJECT.match(peek(upload.file, 256)):
            return render(services.predictions.of_rows(ref, _rows(upload.file.read()), wanted))
        return render(services.predictions.of_file(ref, upload.file, options, wanted))

    limit = services.settings.max_predict_bytes
    async with bodies.receive_file(request, limit, "max_predict_bytes") as upload:
        return await run_in_threadpool(answer, upload)


def _rows(body: bytes) -> list[dict[str, Any]]:
    try:
        return PredictRequest.model_validate_json(body.removeprefix(codecs.BOM_UTF8)).rows
    except ValidationError as error:
        raise RequestValidationError(error.errors(include_input=False)) from None


def _prefers_csv(accept: str) -> bool:
    qualities = {}
    for part in accept.lower().split(","):
        quality = re.search(r";\s*q=([01](\.[0-9]*)?)", part)
        qualities[part.partition(";")[0].strip()] = float(quality[1]) if quality else 1.0
    return qualities.get("text/csv", 0) > qualities.get("application/json", 0)
