"""The Open Inference Protocol (KServe V2). A model's name is any `ref`."""

from importlib.metadata import version as package_version
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Request, Response
from pydantic import BaseModel, Field

from app.api import problems
from app.api.auth import guarded_router
from app.api.bodies import files
from app.api.bodies.rows import receive_rows
from app.api.dependencies import Loaded, Service, takes_prediction_key
from app.api.protocols import tensors
from app.api.protocols.open_inference import Inference, output_tensors
from app.api.protocols.output_tensors import datatype_of
from app.api.schemas.models import Ref
from app.services.serving.model_cache import LoadedModel
from ptarl_core.base import Record
from ptarl_core.model import Extras

_TAG = "Open Inference Protocol"
router = guarded_router("/v2", _TAG, "predict", responses=problems.V2_RESPONSES)
health_router = APIRouter(prefix="/v2/health", tags=[_TAG], responses=problems.V2_RESPONSES)

_MODEL, _VERSION = "/models/{ref}", "/models/{ref}/versions/{version}"
_INFER: dict[str, Any] = {
    "openapi_extra": files.documented(
        {
            "application/json": {"schema": files.inlined_schema(tensors.InferRequest)},
            "application/octet-stream": {"schema": files.BINARY},
        }
    ),
    "responses": {200: {"content": {"application/json": {}, "application/octet-stream": {}}}},
    "response_class": Response,
    "dependencies": [Depends(takes_prediction_key)],
}


class ServerMetadata(BaseModel):
    name: str
    version: str
    extensions: list[str]


class TensorMetadata(Record):
    name: str
    datatype: tensors.Datatype
    shape: list[int]
    parameters: dict[str, bool] | None = Field(None, exclude_if=lambda value: value is None)
    """`optional`, for an input that a request may leave out."""


class ModelMetadata(BaseModel):
    name: str
    versions: list[str]
    platform: str
    inputs: list[TensorMetadata]
    outputs: list[TensorMetadata]


async def _versioned(ref: Ref, version: str, services: Service) -> LoadedModel:
    return await services.model_cache.get(f"{ref}:{version}")


Versioned = Annotated[LoadedModel, Depends(_versioned)]


@health_router.get("/live")
async def v2_live() -> dict[str, bool]:
    return {"live": True}


@health_router.get("/ready")
async def v2_ready(services: Service) -> dict[str, bool]:
    await services.status.readiness()
    return {"ready": True}


@router.get("")
async def v2_server() -> ServerMetadata:
    version = package_version("ptarl")
    return ServerMetadata(name="ptarl", version=version, extensions=["binary_tensor_data"])


@router.get(_MODEL)
def v2_model(ref: Ref, loaded: Loaded) -> ModelMetadata:
    predictor = loaded.model.predictor
    outputs = output_tensors(
        predictor.spec.target, predictor.predict_encoded(predictor.encoder.blank())
    )
    return ModelMetadata(
        name=ref,
        versions=[str(loaded.version)] if loaded.version else [],
        platform="ptarl",
        inputs=[
            TensorMetadata(
                name=c.name,
                datatype="FP64" if c.type == "numeric" else "BYTES",
                shape=[-1],
                parameters={"optional": True} if c.optional else None,
            )
            for c in predictor.features
        ],
        outputs=[
            TensorMetadata(name=name, datatype=datatype_of(a), shape=[-1, *a.shape[1:]])
            for name, a in outputs.items()
        ],
    )


@router.get(_VERSION)
def v2_version(ref: Ref, loaded: Versioned) -> ModelMetadata:
    return v2_model(ref, loaded)


@router.get(f"{_MODEL}/ready")
async def v2_model_ready(ref: Ref, _: Loaded) -> dict[str, Any]:
    """Loads the model if need be."""
    return {"name": ref, "ready": True}


@router.get(f"{_VERSION}/ready")
async def v2_version_ready(ref: Ref, _: Versioned) -> dict[str, Any]:
    return {"name": ref, "ready": True}


@router.post(f"{_MODEL}/infer", **_INFER)
async def v2_infer(ref: Ref, loaded: Loaded, request: Request, services: Service) -> Response:
    """Gives `prediction`, `probabilities` and `coordinates`.

    Send a tensor for each column, or a lone one of shape `[n, d]` in the order of the features.
    """
    header_length = request.headers.get(tensors.HEADER_LENGTH)
    inference = Inference(ref, loaded, services.settings, header_length)
    async with receive_rows(request, services, services.lanes.bulk) as body:
        return await body.predict(loaded, inference.read, Extras(), inference.render)


@router.post(f"{_VERSION}/infer", **_INFER)
async def v2_infer_version(
    ref: Ref, loaded: Versioned, request: Request, services: Service
) -> Response:
    return await v2_infer(ref, loaded, request, services)
