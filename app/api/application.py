import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

from fastapi import Depends, FastAPI
from fastapi.concurrency import run_in_threadpool
from starlette.types import ASGIApp

from app.api import fields, pages, problems
from app.api.fast_predict import FastPredict
from app.api.middleware import Instrumentation
from app.api.receiving import BodyPacing
from app.api.routes import (
    algorithms,
    audit,
    connections,
    datasets,
    held_out,
    insights,
    job_results,
    jobs,
    models,
    monitors,
    open_inference,
    pipelines,
    predictions,
    status,
)
from app.services.container import Services

_DESCRIPTION = """
Upload a table, train on it, and predict with each row's coordinates in P-Space.

The examples work as they stand, in this order: **POST /v1/datasets**, **POST /v1/jobs**,
**GET /v1/jobs/{job_id}** with the id from that reply, and **POST /v1/models/{ref}/predict**.
"""
_TAGS = (
    "Datasets",
    "Jobs",
    "Models",
    "Predictions",
    "Insight",
    "Monitors",
    "Pipelines",
    "Open Inference Protocol",
    "Status",
)


def create_asgi(services: Services) -> ASGIApp:
    """The routes, behind what every request passes first."""
    app = FastPredict(create_app(services), services)
    return Instrumentation(BodyPacing(app, services.settings.body_timeout_s), services)


def create_app(services: Services) -> FastAPI:
    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        services.pipelines.start_beside(asyncio.get_running_loop())
        yield
        await run_in_threadpool(services.pipelines.stop)
        # Here, since the server ends its process by the signal that stopped it.
        await run_in_threadpool(services.monitor_log.stop)

    app = FastAPI(
        lifespan=lifespan,
        title="ptarl",
        version=version("ptarl"),
        description=_DESCRIPTION,
        dependencies=[Depends(fields.refuse_unknown)],
        docs_url=None,
        redoc_url=None,
        responses=problems.RESPONSES,
        generate_unique_id_function=lambda route: route.name,
        openapi_tags=[{"name": tag} for tag in _TAGS],
        separate_input_output_schemas=False,
    )
    app.state.services = services
    problems.install(app)
    for router in (
        status.health_router,
        datasets.router,
        connections.router,
        jobs.router,
        algorithms.router,
        job_results.router,
        models.router,
        models.caller_router,
        predictions.router,
        insights.caller_router,
        insights.router,
        held_out.router,
        monitors.router,
        pipelines.router,
        open_inference.router,
        open_inference.health_router,
        audit.router,
        status.router,
        status.metrics_router,
    ):
        app.include_router(router)
    pages.install(app)
    return app
