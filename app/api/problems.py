"""Every error leaves as application/problem+json (RFC 9457), but under /v2 as that protocol's."""

import json
from collections.abc import Sequence
from http import HTTPStatus
from typing import Any, get_args

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from app.api.notices import Notice, Notices, Part, notice_of
from app.errors import ServiceError, StorageFullError, is_disk_full
from app.store.tables import Kind
from ptarl_core.errors import LimitError, PTaRLError, quote

MEDIA_TYPE = "application/problem+json"

_MAX_COMPLAINTS = 10
_HEADERS = {
    401: {"WWW-Authenticate": "Bearer"},
    408: {"Connection": "close"},
    429: {"Retry-After": "30"},
    503: {"Retry-After": "5"},
}
_HTTP_ERRORS = {
    404: ("not_found", "There is no such route. /docs lists them."),
    405: ("method_not_allowed", "This route does not take that method. /docs lists them."),
}


class Problem(Notice):
    title: str
    status: int
    code: str = Field(description="Stable, for programs.", examples=["invalid_request"])
    detail: str = Field(description="The cause and the remedy, for people.")


class InferenceError(BaseModel):
    error: str


_SCHEMA = Problem.model_json_schema()
_SCHEMA["properties"]["sentences"]["items"]["items"] = _SCHEMA.pop("$defs")[Part.__name__]
RESPONSES: dict[int | str, dict[str, Any]] = {
    status: {"description": text, "content": {MEDIA_TYPE: {"schema": _SCHEMA}}}
    for status, text in (("4XX", "The request was refused."), ("5XX", "The service has a fault."))
}


V2_RESPONSES: dict[int | str, dict[str, Any]] = {
    status: {"description": response["description"], "model": InferenceError}
    for status, response in RESPONSES.items()
}


def describe(errors: Sequence[Any]) -> str:
    """Pydantic's complaints without the input, which may be large, private or not JSON."""
    parts = []
    for error in errors[:_MAX_COMPLAINTS]:
        path = [str(step)[:60] for step in error["loc"]]
        if path[:1] == ["body"] and path[1:2] and path[1] in (*get_args(Kind), "retrain"):
            del path[1]  # the union's tag
        place = ".".join(
            path[1:] if path[:1] in (["body"], ["query"], ["path"], ["header"]) else path
        )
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
    app.add_middleware(Notices)
    for kind in (
        ServiceError,
        PTaRLError,
        RequestValidationError,
        HTTPException,
        ClientDisconnect,
        Exception,
    ):
        app.add_exception_handler(kind, _respond)


async def _respond(request: Request, error: Exception) -> Response:
    return response_to(error, request.scope["path"])


def response_to(error: Exception, path: str) -> Response:
    status, code, detail = _explain(error)
    headers = getattr(error, "headers", None) or _HEADERS.get(status)
    if path == "/v2" or path.startswith("/v2/"):
        return Response(json.dumps({"error": detail}), status, headers, "application/json")
    body = {"title": HTTPStatus(status).phrase, "status": status, "code": code, "detail": detail}
    return Response(json.dumps(body | notice_of(detail)), status, headers, MEDIA_TYPE)


def _explain(error: Exception) -> tuple[int, str, str]:
    match error:
        case ServiceError():
            return error.status, error.code, str(error)
        case PTaRLError():
            return 413 if isinstance(error, LimitError) else 422, error.code, str(error)
        case RequestValidationError():
            return 422, "invalid_request", describe(error.errors())
        case HTTPException():
            known = _HTTP_ERRORS.get(error.status_code, ("invalid_request", error.detail))
            return error.status_code, *known
        case ClientDisconnect():
            return 400, "invalid_request", "The request was broken off."
        case OSError() if is_disk_full(error):
            detail = "The service's temporary folder is full. Make room in it, or send less."
            return StorageFullError.status, StorageFullError.code, detail
    return 500, "internal_error", "The service met a fault. Its log has more, by X-Request-Id."
