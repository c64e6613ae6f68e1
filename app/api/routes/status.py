from typing import Literal

from fastapi import APIRouter
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import PlainTextResponse

from app.api.auth import guarded_router
from app.api.dependencies import Service, Stored
from app.api.schemas.common import Page
from app.store import workers
from ptarl_core.base import Record

router = guarded_router("/v1/workers", "Status", "admin")
metrics_router = guarded_router("/metrics", "Status", "predict")
health_router = APIRouter(prefix="/health", tags=["Status"])


class Health(Record):
    status: Literal["ok", "degraded"]
    """`degraded`: the database is away, and only loaded models answer."""


@router.get("")
def list_workers(services: Stored) -> Page[workers.Worker]:
    """The live workers, with their devices and jobs."""
    return Page(items=workers.live(services.database), next=None)


@metrics_router.get("", response_class=PlainTextResponse)
async def get_metrics(services: Service) -> PlainTextResponse:
    """For Prometheus."""
    is_up = await services.status.database_answers()
    text = await run_in_threadpool(
        services.telemetry.exposition, services.reports.gauges, database_is_up=is_up
    )
    return PlainTextResponse(text, media_type="text/plain; version=0.0.4")


@health_router.get("/live")
async def live() -> Health:
    return Health(status="ok")


@health_router.get("/ready")
async def ready(services: Service) -> Health:
    """503 if the database is away and no model is loaded."""
    return Health(status=await services.status.readiness())
