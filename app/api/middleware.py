"""Gives each request an id, a line in the log and its place in the metrics."""

import logging
import random
import re
import time
from http import HTTPMethod

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app import logs
from app.api import problems
from app.services.container import Services

log = logging.getLogger(__name__)

SERVED = "served_model"
"""The key in a prediction's scope under which its model is told to us."""

_CALLERS_ID = re.compile(rb"[A-Za-z0-9._-]{1,64}")
_METHODS = frozenset(HTTPMethod.__members__)


class Instrumentation:
    def __init__(self, app: ASGIApp, services: Services) -> None:
        self._app, self._telemetry = app, services.telemetry
        self._log = logs.AccessLog(services.settings) if services.settings.access_log else None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        started, status, identifier = time.perf_counter(), 0, _identify(scope)
        logs.request_id.set(identifier)

        async def sending(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message["headers"], (b"x-request-id", identifier.encode())]
            await send(message)

        try:
            await self._app(scope, receive, sending)
        except Exception as error:
            log.exception("A request failed")
            if not status:
                await problems.response_to(error, scope["path"])(scope, receive, sending)
        finally:
            seconds = time.perf_counter() - started
            # The route's pattern, since paths and queries hold the user's own words.
            route = scope.get("route_name") or getattr(scope.get("route"), "path", "other")
            method = scope["method"] if scope["method"] in _METHODS else "other"
            self._telemetry.count_request(method, route, status, seconds)
            if status == 200 and (loaded := scope.get(SERVED)):
                self._telemetry.time_model(loaded.name, loaded.version, seconds)
            if self._log:
                what = {"request_id": identifier, "method": method, "route": route}
                self._log.write(what | {"status": status, "ms": round(seconds * 1000, 2)})


def _identify(scope: Scope) -> str:
    for name, value in scope["headers"]:
        if name == b"x-request-id" and _CALLERS_ID.fullmatch(value):
            return value.decode()
    return random.randbytes(8).hex()  # no secret, so it needs no system call
