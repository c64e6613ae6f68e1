from typing import Annotated

from fastapi import Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from app.api.auth import guarded_router
from app.api.bodies import files
from app.api.dependencies import IdempotencyKey, Loaded, Service
from app.api.schemas.common import Page, next_page
from app.api.schemas.models import AliasName, ImportQuery, Model, ModelsQuery, NewVersion, Ref
from app.services.container import Services
from app.store import tables
from ptarl_core.model import to_onnx

router = guarded_router("/v1/models", "Models", "admin")
caller_router = guarded_router("/v1/models", "Models", "predict")

_FILE = {"application/octet-stream": {"schema": files.BINARY}}


def _shown(rows: list[tables.Model], services: Services) -> list[Model]:
    aliases = services.models.aliases(rows)
    return [Model.of(row, aliases[row.id]) for row in rows]


@router.get("")
def list_models(
    request: Request, query: Annotated[ModelsQuery, Query()], services: Service
) -> Page[Model]:
    page = services.models.page(query.limit, query.cursor, query.name)
    return Page(items=_shown(page.rows, services), next=next_page(request, page))


@caller_router.get("/{ref}")
def get_model(ref: Ref, services: Service) -> Model:
    return _shown([services.models.get(ref)], services)[0]


@router.get("/{ref}/file", response_class=Response, responses={200: {"content": _FILE}})
def download_model(ref: Ref, services: Service) -> Response:
    """One file, for `ptarl_core.load_model` or for another instance."""
    row, data = services.models.download(ref)
    headers = {"Content-Disposition": f'attachment; filename="{row.id}.ptarl"'}
    return Response(data, headers=headers, media_type="application/octet-stream")


@router.get("/{ref}/onnx", response_class=Response, responses={200: {"content": _FILE}})
def export_model(loaded: Loaded) -> Response:
    """A network as one ONNX file, with its preprocessing inside."""
    headers = {"Content-Disposition": f'attachment; filename="{loaded.id}.onnx"'}
    return Response(to_onnx(loaded.model.predictor), 200, headers, "application/octet-stream")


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
) -> Model:
    """Serves a model file that was downloaded, or saved by `ptarl_core`."""

    def store() -> Model:
        name = upload.options(query).name
        row = services.models.import_file(upload.file.read(), name, idempotency_key)
        return _shown([row], services)[0]

    limit = services.settings.max_model_bytes
    async with files.receive_file(request, limit, "max_model_bytes") as upload:
        return await run_in_threadpool(store)


@router.post("/{ref}/versions", status_code=201)
def register_model(
    ref: Ref, body: NewVersion, services: Service, idempotency_key: IdempotencyKey = None
) -> Model:
    """Makes a copy of this model the next version of a name, as to deploy a comparison's winner."""
    return _shown([services.models.register(ref, body.name, idempotency_key)], services)[0]


@router.put("/{ref}/aliases/{alias}")
def set_alias(ref: Ref, alias: AliasName, services: Service) -> Model:
    """Points `name@alias` at this version. Every API process follows within a second or so."""
    return _shown([services.models.set_alias(ref, alias)], services)[0]


@router.delete("/{ref}/aliases/{alias}", status_code=204)
def delete_alias(ref: Ref, alias: AliasName, services: Service) -> None:
    services.models.remove_alias(ref, alias)


@router.delete("/{ref}", status_code=204)
def delete_model(ref: Ref, services: Service) -> None:
    """Deletes one version. 409 while an alias points to it, or a job is using it."""
    services.models.remove(ref)
