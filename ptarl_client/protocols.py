"""The routes that speak KServe's V2 and MLflow's protocols, in those protocols' own JSON."""

import json
from collections.abc import Mapping
from typing import Any

from ptarl_client.connection import Part, new_key, route
from ptarl_client.errors import warn
from ptarl_client.models import Ref

Document = dict[str, Any]


class Protocols(Part):
    def v2_server(self) -> Document:
        return self._service.get("/v2")

    def v2_live(self) -> Document:
        return self._service.call("GET", "/v2/health/live", retry="never")

    def v2_ready(self, ref: Ref | None = None, version: int | None = None) -> Document:
        """Of the service; or of a model, which it loads if need be."""
        path = "/v2/health" if ref is None else _v2(ref, version)
        return self._service.call("GET", f"{path}/ready", retry="never")

    def v2_model(self, ref: Ref, version: int | None = None) -> Document:
        return self._service.get(_v2(ref, version))

    def v2_infer(
        self, ref: Ref, request: Mapping[str, Any], version: int | None = None
    ) -> Document:
        reply = self._service.call(
            "POST", f"{_v2(ref, version)}/infer", json=request, headers=new_key()
        )
        told = reply["parameters"].get("warnings")
        warn([told] if told else [])
        return reply

    def mlflow_invoke(self, ref: Ref, request: Mapping[str, Any]) -> Document:
        path = route("/v1/models/{}/invocations", ref)
        response = self._service.send("POST", path, json=request, headers=new_key())
        warn(json.loads(response.headers.get("PTaRL-Warnings", "[]")))
        return response.json()

    def mlflow_ping(self, ref: Ref) -> None:
        self._service.send("GET", route("/v1/models/{}/ping", ref), retry="never")

    def mlflow_health(self, ref: Ref) -> None:
        self._service.send("GET", route("/v1/models/{}/health", ref), retry="never")

    def mlflow_version(self, ref: Ref) -> str:
        return self._service.send("GET", route("/v1/models/{}/version", ref)).text


def _v2(ref: Ref, version: int | None) -> str:
    if version is None:
        return route("/v2/models/{}", ref)
    return route("/v2/models/{}/versions/{}", ref, version)
