"""Checks a request's key and size before any of its body is read.

FastAPI reads a body before it runs dependencies, so this is a route class.
"""

from collections.abc import Callable, Coroutine
from typing import Annotated, Any, ClassVar

from fastapi import APIRouter, Depends, Header, Request, Response, Security
from fastapi.routing import APIRoute
from fastapi.security import HTTPBearer

from app.api.bodies import limited
from app.api.json_bodies import parse_json
from app.api.schemas.models import Ref
from app.services.container import Services
from app.services.residents import Resident
from app.store.keys import Scope

_BEARER = HTTPBearer(
    scheme_name="API key", description="From `ptarl keys create`.", auto_error=False
)


async def _services(request: Request) -> Services:
    return request.app.state.services


Service = Annotated[Services, Depends(_services)]
IdempotencyKey = Annotated[
    str | None,
    Header(
        min_length=1,
        max_length=255,
        description="Repeated within a day, the request gives what it made the first time.",
    ),
]


async def _resident(ref: Ref, services: Service) -> Resident:
    return await services.residents.get(ref)


Loaded = Annotated[Resident, Depends(_resident)]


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
    access, headers = (await _services(request)).access, request.headers
    if secret := bearer_token(headers.get("authorization", "")):
        await access.hear_of(secret)
    access.check(needed, secret, headers.get("host", ""), headers.get("origin"))


async def _as_json(request: Request) -> Request:
    """A body that can only be JSON is read as JSON, even where `curl -d` calls it a form."""
    settings = (await _services(request)).settings
    headers = [(name, value) for name, value in request.scope["headers"] if name != b"content-type"]
    request.scope["headers"] = [*headers, (b"content-type", b"application/json")]
    request = limited(request, settings.max_json_bytes, "max_json_bytes")
    parse_json(await request.body(), settings.max_json_depth)  # for its limits and its errors
    return request
