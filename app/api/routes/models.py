from collections.abc import Iterable
from typing import Annotated

from fastapi import Query, Request, Response

from app.api.auth import guarded_router
from app.api.bodies import files
from app.api.dependencies import IdempotencyKey, IsAdmin, Loaded, Service, Stored
from app.api.replies import Reply
from app.api.schemas.common import Page, PageQuery, next_page
from app.api.schemas.models import (
    AliasCondition,
    AliasedModel,
    AliasMove,
    AliasName,
    ImportQuery,
    ModelChanges,
    ModelsQuery,
    MoveQuery,
    NewVersion,
    Ref,
    StoredModel,
)
from app.api.work import attended, long_reply
from app.services.container import Services
from app.services.runtime.control import WorkControl
from app.services.thresholds import version_at_threshold
from app.store import aliases, blobs, models, tables
from ptarl_core.insight import public_card
from ptarl_core.model import to_onnx

router = guarded_router("/v1/models", "Models", "admin")
caller_router = guarded_router("/v1/models", "Models", "predict")

_FILE = {"application/octet-stream": {"schema": files.BINARY}}


def _shown(rows: list[tables.ModelRow], services: Services) -> list[StoredModel]:
    names = models.aliases(services.database, [row.id for row in rows])
    return [StoredModel.of(row, names[row.id]) for row in rows]


def _attachment(reply: Reply, chunks: Iterable[bytes], name: str) -> Response:
    headers = {"Content-Disposition": f'attachment; filename="{name}"'}
    return reply.response(list(map(reply.hold, chunks)), "application/octet-stream", headers)


@router.get("")
def list_models(
    request: Request, query: Annotated[ModelsQuery, Query()], services: Stored
) -> Page[StoredModel]:
    page = models.page(services.database, query.limit, query.cursor, query.name)
    return Page(items=_shown(page.rows, services), next=next_page(request, page))


@caller_router.get("/{ref}")
def get_model(ref: Ref, services: Stored, is_admin: IsAdmin) -> StoredModel:
    model = _shown([models.get(services.database, ref)], services)[0]
    return model if is_admin else public_card(model)


@router.get("/{ref}/file", response_class=Response, responses={200: {"content": _FILE}})
async def download_model(ref: Ref, request: Request, services: Service) -> Response:
    """One file, for `ptarl_core.load_model` or for another instance."""

    def write(reply: Reply, _: WorkControl) -> Response:
        row = models.get(services.database, ref)
        return _attachment(reply, blobs.chunks(services.database, row.blob_id), f"{row.id}.ptarl")

    return await long_reply(request, services.lanes.reads, write)


@router.get("/{ref}/onnx", response_class=Response, responses={200: {"content": _FILE}})
async def export_model(loaded: Loaded, request: Request, services: Service) -> Response:
    """A network as one ONNX file, with its preprocessing inside."""

    def write(reply: Reply, _: WorkControl) -> Response:
        return _attachment(reply, [to_onnx(loaded.model.predictor)], f"{loaded.id}.onnx")

    return await long_reply(request, services.lanes.descriptions, write)


@router.post(
    "",
    status_code=201,
    openapi_extra=files.documented({"multipart/form-data": files.FORM, **_FILE}),
)
async def import_model(
    request: Request,
    query: Annotated[ImportQuery, Query()],
    services: Service,
    idempotency_key: IdempotencyKey = None,
) -> StoredModel:
    """Serves a model file that was downloaded, or saved by `ptarl_core`."""

    def store(_: WorkControl) -> StoredModel:
        name = upload.options(query).name
        row = services.models.import_file(upload.file.read(), name, idempotency_key)
        return _shown([row], services)[0]

    services.lanes.uploads.refuse_if_full()
    limit = services.settings.max_model_bytes
    async with files.receive_file(request, limit, "max_model_bytes") as upload:
        return await attended(request, services.lanes.uploads, store)


@router.post("/{ref}/versions", status_code=201)
async def register_model(
    ref: Ref, body: NewVersion, services: Service, idempotency_key: IdempotencyKey = None
) -> StoredModel:
    """Makes a copy of this model the next version of a name, as to deploy a comparison's winner."""
    lanes, key = services.lanes, idempotency_key
    if body.threshold is None:
        row = await lanes.database.run(services.models.register, ref, body.name, key)
    else:
        source = services.database, services.settings, await services.model_cache.get(ref)
        row = await lanes.insight.run(version_at_threshold, *source, body.name, body.threshold, key)
        services.model_cache.forget_refs()
    return (await lanes.database.run(_shown, [row], services))[0]


@router.patch("/{ref}")
def update_model(ref: Ref, body: ModelChanges, services: Stored) -> StoredModel:
    """Sets a version's description and tags."""
    row = services.models.annotate(ref, body.model_dump(exclude_unset=True))
    return _shown([row], services)[0]


@router.put("/{ref}/aliases/{alias}")
def set_alias(
    ref: Ref, alias: AliasName, query: Annotated[MoveQuery, Query()], services: Stored
) -> AliasedModel:
    """Points `name@alias` at this version. Every API process follows within a second or so.

    409 if its callers would have to send other columns, or get answers of another meaning.
    """
    row, found = services.models.set_alias(
        ref, alias, query.if_model_id, force=query.force, strict=query.strict, reason=query.reason
    )
    return AliasedModel(**dict(_shown([row], services)[0]), differences=found)


@router.post("/{ref}/aliases/{alias}/rollback")
def roll_back_alias(
    ref: Ref, alias: AliasName, query: Annotated[AliasCondition, Query()], services: Stored
) -> AliasedModel:
    """Points it at the version that it had before. Each call goes one step further back.

    It passes over versions that were deleted or rolled back from. 409 if none is left.
    """
    row, found = services.models.roll_back(ref, alias, query.if_model_id, query.reason)
    return AliasedModel(**dict(_shown([row], services)[0]), differences=found)


@router.delete("/{ref}/aliases/{alias}", status_code=204)
def delete_alias(
    ref: Ref, alias: AliasName, query: Annotated[AliasCondition, Query()], services: Stored
) -> None:
    """Removes it from whichever version of the name has it."""
    services.models.remove_alias(ref, alias, query.if_model_id, query.reason)


@router.get("/{ref}/aliases/{alias}/history")
def get_alias_history(
    ref: Ref,
    alias: AliasName,
    request: Request,
    query: Annotated[PageQuery, Query()],
    services: Stored,
) -> Page[AliasMove]:
    """Its moves among the versions of this model's name."""
    page = aliases.history(services.database, ref, alias, query.limit, query.cursor)
    moves = [AliasMove.model_validate(row, from_attributes=True) for row in page.rows]
    return Page(items=moves, next=next_page(request, page))


@router.delete("/{ref}", status_code=204)
def delete_model(ref: Ref, services: Stored) -> None:
    """Deletes one version. 409 while an alias points to it, or a job is using it."""
    services.models.remove(ref)
