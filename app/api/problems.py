"""Every error leaves as application/problem+json (RFC 9457)."""

import json
from collections.abc import Mapping, Sequence
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from app.errors import ServiceError
from ptarl_core.errors import LimitError, PTaRLError, quote

MEDIA_TYPE = "application/problem+json"

_MAX_COMPLAINTS = 10
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "5"}}
_HTTP_ERRORS = {
    404: ("not_found", "There is no such route. /docs lists them."),
    405: ("method_not_allowed", "This route does not take that method. /docs lists them."),
}


class Problem(BaseModel):
    title: str
    status: int
    code: str = Field(description="Stable, for programs.", examples=["invalid_request"])
    detail: str = Field(description="The cause and the remedy, for people.")


RESPONSES: dict[int | str, dict[str, Any]] = {
    status: {"description": text, "content": {MEDIA_TYPE: {"schema": Problem.model_json_schema()}}}
    for status, text in (("4XX", "The request was refused."), ("5XX", "The service has a fault."))
}


def problem(
    status: int, code: str, detail: str, headers: Mapping[str, str] | None = None
) -> Response:
    body = {"title": HTTPStatus(status).phrase, "status": status, "code": code, "detail": detail}
    return Response(json.dumps(body), status, headers or _HEADERS.get(status), MEDIA_TYPE)


def describe(errors: Sequence[Any]) -> str:
    """Pydantic's complaints without the input, which may be large, private or not JSON."""
    parts = []
    for error in errors[:_MAX_COMPLAINTS]:
        path = [str(step)[:60] for step in error["loc"]]
        place = ".".join(path[1:] if path[:1] in (["body"], ["query"], ["path"]) else path)
        if error["type"] == "json_invalid":
            parts.append(f"The body is not valid JSON: {error['ctx']['error']} {place}".strip())
        elif error["type"] == "extra_forbidden":
            parts.append(f"Unknown field or option {quote(place)}. /docs lists the known ones")
        elif error["type"] == "value_error" and not place:
            parts.append(str(error["ctx"]["error"]).rstrip("."))
        else:
            parts.append(f"{place or 'body'}: {error['msg'].removeprefix('Value error, ')}")
    return "; ".join(parts) + "."


def install(app: FastAPI) -> None:
    for kind in (
        ServiceError,
        PTaRLError,
        RequestValidationError,
        HTTPException,
        ClientDisconnect,
        Exception,
    ):
        app.add_exception_handler(kind, _respond)


async def _respond(_: Request, error: Exception) -> Response:
    match error:
        case ServiceError():
            return problem(error.status, error.code, str(error))
        case PTaRLError():
            return problem(413 if isinstance(error, LimitError) else 422, error.code, str(error))
        case RequestValidationError():
            return problem(422, "invalid_request", describe(error.errors()))
        case HTTPException(__cause__=UnicodeError() | RecursionError()):
            return problem(
                422, "invalid_request", "The body is not UTF-8, or is nested too deeply."
            )
        case HTTPException():
            code, detail = _HTTP_ERRORS.get(error.status_code, ("invalid_request", error.detail))
            return problem(error.status_code, code, detail, error.headers)
        case ClientDisconnect():
            return problem(400, "invalid_request", "The request was broken off.")
    return problem(500, "internal_error", "The service met a fault. Its log has more.")
