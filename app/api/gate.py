"""Checks a request's key and size before any of its body is read.

FastAPI reads a body before it runs dependencies, so this is a route class.
"""

from collections.abc import Callable, Coroutine
from typing import Annotated, Any, ClassVar

from fastapi import APIRouter, Depends, Request, Response, Security
from fastapi.concurrency import run_in_threadpool
from fastapi.routing import APIRoute
from fastapi.security import HTTPBearer

from app.api.bodies import MAX_JSON_BYTES, limited
from app.services.container import Services
from app.store.keys import Scope

_BEARER = HTTPBearer(
    scheme_name="API key", description="From `ptarl keys create`.", auto_error=False
)


async def _services(request: Request) -> Services:
    return request.app.state.services


Service = Annotated[Services, Depends(_services)]


class _AdminRoute(APIRoute):
    needed: ClassVar[Scope] = "admin"

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def guarded(request: Request) -> Response:
            await _authorize(request, self.needed)
            return await handle(await _as_json(request) if self.body_field else request)

        return guarded


class _PredictRoute(_AdminRoute):
    needed = "predict"


def guarded_router(prefix: str, tag: str, scope: Scope) -> APIRouter:
    return APIRouter(
        prefix=prefix,
        tags=[tag],
        route_class=_AdminRoute if scope == "admin" else _PredictRoute,
        dependencies=[Security(_BEARER)],  # for the OpenAPI page's Authorize button
    )


async def _authorize(request: Request, needed: Scope) -> None:
    access, headers = (await _services(request)).access, request.headers
    scheme, _, token = headers.get("authorization", "").partition(" ")
    secret = token.strip() if scheme.lower() == "bearer" else None
    if access.is_stale or (secret and not access.knows(secret)):  # a new key works at once
        await run_in_threadpool(access.refresh)
    access.check(needed, secret, headers.get("host", ""), headers.get("origin"))


async def _as_json(request: Request) -> Request:
    """A body that can only be JSON is read as JSON, even where `curl -d` calls it a form."""
    headers = [(name, value) for name, value in request.scope["headers"] if name != b"content-type"]
    request.scope["headers"] = [*headers, (b"content-type", b"application/json")]
    request = limited(request, MAX_JSON_BYTES, "for JSON")
    await request.body()
    return request
