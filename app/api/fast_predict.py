"""Answers the commonest request, a few JSON rows for a loaded model, ahead of FastAPI.

Routing, dependencies and middleware cost more than the model does. This takes a request only if
all is well with it. Any other goes on to its route, which is where every error is worded.
"""

import re
from collections.abc import Callable
from functools import lru_cache, partial
from typing import NamedTuple
from urllib.parse import parse_qs

from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.api.answers import Render, as_json
from app.api.auth import bearer_token
from app.api.bodies.json import SMALL_BYTES, parse_json
from app.api.bodies.rows import PARSED, ROWS_START, JsonRows, Parsed, rows_of
from app.api.middleware import SERVED
from app.api.protocols import mlflow, tensors
from app.api.protocols.open_inference import Inference
from app.api.replies import Reply
from app.errors import ServiceError
from app.services.container import Services
from app.services.serving.model_cache import LoadedModel
from app.settings import Settings
from ptarl_core.errors import PTaRLError
from ptarl_core.model import Extras
from ptarl_core.tables import Columns

_PATH = re.compile("(/v[12]/models/)([^/]+)(/[a-z]+)")
_HEADER_LENGTH = tensors.HEADER_LENGTH.lower().encode()


class _Call(NamedTuple):
    route: str
    ref: str
    loaded: LoadedModel
    extras: Extras
    headers: dict[bytes, bytes]
    settings: Settings


_Exchange = tuple[JsonRows | Columns, Render]


def _predict(call: _Call, body: bytes) -> _Exchange | None:
    if not ROWS_START.match(body):
        return None
    rows = rows_of(parse_json(body, call.settings.max_json_depth))
    return rows, partial(as_json, call.loaded.id)


def _invoke(call: _Call, body: bytes) -> _Exchange | None:
    if not mlflow.START.match(body):
        return None
    document = parse_json(body, call.settings.max_json_depth)
    rows = mlflow.rows_of(document, call.loaded.model.predictor)
    return rows, partial(mlflow.render, call.loaded.id)


def _infer(call: _Call, body: bytes) -> _Exchange:
    inference = Inference(call.ref, call.loaded, call.settings, _text(call.headers, _HEADER_LENGTH))
    return inference.read(body), inference.render


_ROUTES: dict[str, Callable[[_Call, bytes], _Exchange | None]] = {
    "/v1/models/{ref}/predict": _predict,
    "/v1/models/{ref}/invocations": _invoke,
    "/v2/models/{ref}/infer": _infer,
}


class FastPredict:
    def __init__(self, app: ASGIApp, services: Services) -> None:
        self._app, self._services = app, services
        settings = services.settings
        self._max_bytes = min(SMALL_BYTES, settings.max_predict_bytes, settings.max_cell_length)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") != "POST" or not (call := self._admit(scope)):
            return await self._app(scope, receive, send)
        messages = [await receive()]
        while messages[-1].get("more_body"):
            messages.append(await receive())
        body = b"".join([message.get("body", b"") for message in messages])
        if response := await self._answer(call, body, scope):
            scope["route_name"], scope[SERVED] = call.route, call.loaded
            return await response(scope, receive, send)

        async def again() -> Message:
            return messages.pop(0) if messages else await receive()

        await self._app(scope, again, send)

    def _admit(self, scope: Scope) -> _Call | None:
        path = _PATH.fullmatch(scope["path"])
        if not path or (route := f"{path[1]}{{ref}}{path[3]}") not in _ROUTES:
            return None
        headers: dict[bytes, bytes] = dict(reversed(scope["headers"]))  # of twins, the first counts
        length, query = headers.get(b"content-length", b""), scope["query_string"]
        if (
            not length.isdigit()
            or int(length) > self._max_bytes
            or b"content-encoding" in headers
            or b"csv" in headers.get(b"accept", b"").lower()
            or b"multipart" in headers.get(b"content-type", b"").lower()
            or (query and _ROUTES[route] is not _predict)
            or (extras := _extras(query)) is None
        ):
            return None
        services, secret = self._services, bearer_token(_text(headers, b"authorization") or "")
        try:
            services.access.check(
                "predict", secret, _text(headers, b"host") or "", _text(headers, b"origin")
            )
        except ServiceError:
            return None
        if loaded := services.model_cache.at_hand(path[2]):
            return _Call(route, path[2], loaded, extras, headers, services.settings)
        return None

    async def _answer(self, call: _Call, body: bytes, scope: Scope) -> Response | None:
        try:
            if (exchange := _ROUTES[call.route](call, body)) is None:
                return None
            rows, render = exchange
            predictions = self._services.predictions
            if isinstance(rows, list) and (
                answers := await predictions.answer_fast(call.loaded, rows, call.extras)
            ):
                response = render(answers, Reply(call.settings))
                answers.record(_text(call.headers, b"idempotency-key"))
                return response
            scope[PARSED] = Parsed(call.loaded, rows, render)
            return None
        except (ServiceError, PTaRLError):
            return None


def _text(headers: dict[bytes, bytes], name: bytes) -> str | None:
    return headers[name].decode("latin-1") if name in headers else None


@lru_cache(maxsize=256)
def _extras(query: bytes) -> Extras | None:
    try:
        given = parse_qs(query.decode(), keep_blank_values=True)
        # A repeated field stays a list, which only `keep` may be.
        fields = {k: v if k == "keep" or len(v) > 1 else v[0] for k, v in given.items()}
        return Extras.model_validate(fields)
    except ValueError:
        return None
