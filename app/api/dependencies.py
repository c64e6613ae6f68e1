"""What routes take besides their own parameters."""

from collections.abc import AsyncIterator
from typing import Annotated

from fastapi import Depends, Header, Request

from app.api.schemas.models import Ref
from app.services.container import Services
from app.services.serving.model_cache import LoadedModel
from app.store import actors


async def services_of(request: Request) -> Services:
    return request.app.state.services


Service = Annotated[Services, Depends(services_of)]


async def _database_turn(services: Service) -> AsyncIterator[Services]:
    async with services.lanes.database.turn():
        yield services


Stored = Annotated[Services, Depends(_database_turn, scope="function")]
"""For a route that is a plain function and queries: only a few can be stuck on the database."""


async def _may_train() -> bool:
    return actors.current().has("train")


IsAdmin = Annotated[bool, Depends(_may_train)]
"""Only a key that may train may see what a training row holds."""


IdempotencyKey = Annotated[
    str | None,
    Header(
        min_length=1,
        max_length=255,
        description="Repeated within a day, the request gives what it made the first time.",
    ),
]


async def takes_prediction_key(
    idempotency_key: Annotated[
        str | None,
        Header(description="A monitor logs a request once, however often it is repeated in a day."),
    ] = None,
) -> None:
    """Lists the header, which `RowsBody` reads, in a route's OpenAPI entry."""


async def _loaded_model(ref: Ref, services: Service) -> LoadedModel:
    return await services.model_cache.get(ref)


Loaded = Annotated[LoadedModel, Depends(_loaded_model)]
