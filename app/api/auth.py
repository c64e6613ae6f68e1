"""Checks a request's key and size before any of its body is read.

FastAPI reads a body before it runs dependencies, so this is a route class.
"""

import io
from collections.abc import Callable, Coroutine
from typing import Any, ClassVar

from fastapi import APIRouter, Request, Response, Security
from fastapi.routing import APIRoute
from fastapi.security import HTTPBearer
from starlette.types import Message

from app.api.bodies import encoding
from app.api.bodies.files import limited
from app.api.bodies.json import parse_json
from app.api.dependencies import services_of
from app.api.scopes import SCOPES
from app.store.actors import Scope

_BEARER = HTTPBearer(
    scheme_name="API key", description="From `ptarl keys create`.", auto_error=False
)


class _AdminRoute(APIRoute):
    needed: ClassVar[Scope] = "admin"

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def guarded(request: Request) -> Response:
            await _authorize(request, SCOPES.get(self.name, self.needed))
            return await handle(await _as_json(request) if self.body_field else request)

        return guarded


class _PredictRoute(_AdminRoute):
    needed = "predict"


def guarded_router(prefix: str, tag: str, scope: Scope, **options: Any) -> APIRouter:
    return APIRouter(
        prefix=prefix,
        tags=[tag],
        route_class=_AdminRoute if scope == "admin" else _PredictRoute,
        dependencies=[Security(_BEARER)],  # for the OpenAPI page's Authorize button
        **options,
    )


def bearer_token(authorization: str) -> str | None:
    scheme, _, token = authorization.partition(" ")
    return token.strip() if scheme.lower() == "bearer" else None


async def _authorize(request: Request, needed: Scope) -> None:
    access, headers = (await services_of(request)).access, request.headers
    if secret := bearer_token(headers.get("authorization", "")):
        await access.hear_of(secret)
    access.check(needed, secret, headers.get("host", ""), headers.get("origin"))


async def _as_json(request: Request) -> Request:
    """A body that can only be JSON is read as JSON, even where `curl -d` calls it a form."""
    settings = (await services_of(request)).settings
    headers = [(name, value) for name, value in request.scope["headers"] if name != b"content-type"]
    request.scope["headers"] = [*headers, (b"content-type", b"application/json")]
    limit = settings.max_json_bytes, "max_json_bytes"
    body = await limited(request, *limit).body()
    if encoding.is_encoded(request.headers, io.BytesIO(body)):
        body = encoding.inflate(io.BytesIO(body), *limit)
    if body:  # else FastAPI knows whether one is needed
        parse_json(body, settings.max_json_depth)  # for its limits and its errors
    unread: list[Message] = [{"type": "http.request", "body": body}]

    async def receive() -> Message:
        return unread.pop() if unread else await request.receive()

    return Request(request.scope, receive)
