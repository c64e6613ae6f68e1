"""Answers the commonest request, a few plain JSON rows for a loaded model, ahead of FastAPI.

Routing, dependencies and middleware cost more than the model does. This takes a request only if
all is well with it. Any other goes on to its route, which is where every error is worded.
"""

import re
from functools import lru_cache
from typing import Any
from urllib.parse import parse_qsl

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.api.answers import json_bytes
from app.api.gate import bearer_token
from app.api.json_bodies import SMALL_BYTES, parse_json
from app.api.row_bodies import rows_of
from app.errors import ServiceError
from app.services.container import Services
from app.services.residents import Resident
from ptarl_core.answers import Extras
from ptarl_core.errors import PTaRLError

_ROUTE = "/v1/models/{ref}/predict"
_PATH = re.compile(_ROUTE.format(ref="([^/]+)"))
_START = re.compile(rb'\s*\{\s*"rows"\s*:\s*\[')


class Express:
    def __init__(self, app: ASGIApp, services: Services) -> None:
        self._app, self._services = app, services
        self._max_bytes = min(SMALL_BYTES, services.settings.max_predict_bytes)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") != "POST" or not (admitted := self._admit(scope)):
            return await self._app(scope, receive, send)
        messages = [await receive()]
        while messages[-1].get("more_body"):
            messages.append(await receive())
        request = b"".join([message.get("body", b"") for message in messages])
        if (body := await self._answer(request, *admitted)) is None:

            async def again() -> Message:
                return messages.pop(0) if messages else await receive()

            return await self._app(scope, again, send)
        scope["route_name"] = _ROUTE
        headers = [(b"content-length", b"%d" % len(body)), (b"content-type", b"application/json")]
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        await send({"type": "http.response.body", "body": body})

    def _admit(self, scope: Scope) -> tuple[Resident, Extras] | None:
        if not (path := _PATH.fullmatch(scope["path"])):
            return None
        headers: dict[bytes, Any] = dict(reversed(scope["headers"]))  # of twins, the first counts
        length, origin = headers.get(b"content-length", b""), headers.get(b"origin")
        if (
            not length.isdigit()
            or int(length) > self._max_bytes
            or b"csv" in headers.get(b"accept", b"").lower()
            or b"multipart" in headers.get(b"content-type", b"").lower()
            or (extras := _extras(scope["query_string"])) is None
        ):
            return None
        secret = bearer_token(headers.get(b"authorization", b"").decode("latin-1"))
        host = headers.get(b"host", b"").decode("latin-1")
        try:
            self._services.access.check(
                "predict", secret, host, None if origin is None else origin.decode("latin-1")
            )
        except ServiceError:
            return None
        resident = self._services.residents.at_hand(path[1])
        return (resident, extras) if resident else None

    async def _answer(self, body: bytes, resident: Resident, extras: Extras) -> bytes | None:
        if not _START.match(body):
            return None
        try:
            rows = rows_of(parse_json(body, self._services.settings.max_json_depth))
            answer = await self._services.predictions.quickly(resident, rows, extras)
        except (ServiceError, PTaRLError):
            return None
        return None if answer is None else json_bytes(resident.id, answer)


@lru_cache(maxsize=256)
def _extras(query: bytes) -> Extras | None:
    try:
        return Extras.model_validate(dict(parse_qsl(query.decode(), keep_blank_values=True)))
    except ValueError:
        return None
