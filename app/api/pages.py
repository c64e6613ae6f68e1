"""The console and the OpenAPI page. All that they load comes from this process."""

from importlib.util import find_spec
from pathlib import Path
from typing import Any

from fastapi import FastAPI, Response
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.responses import FileResponse, HTMLResponse
from fastapi.staticfiles import StaticFiles

_CONSOLE = Path(__file__).parent.parent / "console"
_HEADERS = {
    # Plotly writes its own styles. No script runs but our files.
    "Content-Security-Policy": "default-src 'self'; style-src 'self' 'unsafe-inline'; "
    "img-src 'self' data: blob:; base-uri 'none'; frame-ancestors 'none'",
    "Cache-Control": "no-cache",
}


class _Revalidated(StaticFiles):
    """So that no browser mixes the scripts of two releases."""

    def file_response(self, *arguments: Any, **options: Any) -> Response:
        response = super().file_response(*arguments, **options)
        response.headers.update(_HEADERS)
        return response


def install(app: FastAPI) -> None:
    app.add_api_route("/", _console, include_in_schema=False)
    app.add_api_route("/console/plotly.min.js", _plotly, include_in_schema=False)
    app.mount("/console", _Revalidated(directory=_CONSOLE))
    app.add_api_route("/docs", _docs, include_in_schema=False)
    app.mount("/docs/assets", StaticFiles(packages=[("fastapi_swagger", "resources")]))


def _console() -> FileResponse:
    return FileResponse(_CONSOLE / "index.html", headers=_HEADERS)


def _plotly() -> FileResponse:
    package = find_spec("plotly")
    assert package and package.origin
    path = Path(package.origin).parent / "package_data" / "plotly.min.js"
    return FileResponse(path, headers={"Cache-Control": "max-age=86400"})


def _docs() -> HTMLResponse:
    return get_swagger_ui_html(
        title="ptarl",
        openapi_url="openapi.json",
        swagger_js_url="docs/assets/swagger-ui-bundle.js",
        swagger_css_url="docs/assets/swagger-ui.css",
        swagger_favicon_url="docs/assets/favicon-32x32.png",
        swagger_ui_parameters={"validatorUrl": None, "tryItOutEnabled": True},
    )
