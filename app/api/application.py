from importlib.metadata import version

from fastapi import FastAPI
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.responses import HTMLResponse, RedirectResponse
from fastapi.staticfiles import StaticFiles

from app.api import problems
from app.api.routes import datasets, jobs, models, predictions, status
from app.services.container import Services

_DESCRIPTION = """
Upload a table, train on it, and predict with each row's coordinates in P-Space.

The examples work as they stand, in this order: **POST /v1/datasets**, **POST /v1/jobs**,
**GET /v1/jobs/{job_id}** with the id from that reply, and **POST /v1/models/{ref}/predict**.
"""


def create_app(services: Services) -> FastAPI:
    app = FastAPI(
        title="ptarl",
        version=version("ptarl"),
        description=_DESCRIPTION,
        docs_url=None,
        redoc_url=None,
        responses=problems.RESPONSES,
        generate_unique_id_function=lambda route: route.name,
        separate_input_output_schemas=False,
    )
    app.state.services = services
    problems.install(app)
    for router in (
        datasets.router,
        jobs.router,
        models.router,
        models.caller_router,
        predictions.router,
        status.router,
        status.health_router,
    ):
        app.include_router(router)
    app.mount("/docs/assets", StaticFiles(packages=[("fastapi_swagger", "resources")]))
    app.add_api_route("/docs", _docs, include_in_schema=False)
    app.add_api_route("/", _home, include_in_schema=False)
    return app


def _docs() -> HTMLResponse:
    return get_swagger_ui_html(
        title="ptarl",
        openapi_url="openapi.json",
        swagger_js_url="docs/assets/swagger-ui-bundle.js",
        swagger_css_url="docs/assets/swagger-ui.css",
        swagger_favicon_url="docs/assets/favicon-32x32.png",
        swagger_ui_parameters={"validatorUrl": None, "tryItOutEnabled": True},
    )


def _home() -> RedirectResponse:
    return RedirectResponse("docs")
