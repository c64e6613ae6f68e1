from collections.abc import Mapping
from typing import Any, TypedDict, Unpack

from ptarl_client.connection import Part, route
from ptarl_client.errors import ClientError, warn
from ptarl_client.replies import Pipeline, Run


class PipelineSettings(TypedDict, total=False):
    source: Mapping[str, Any] | None
    id_column: str | None
    schedule: Mapping[str, Any] | None
    alias: str
    approval: bool
    score: Mapping[str, Any] | None


class Pipelines(Part):
    """Each takes a model's name, which is also its pipeline's."""

    def set_pipeline(self, name: str, **settings: Unpack[PipelineSettings]) -> Pipeline:
        """Makes the pipeline, or replaces it whole."""
        # A second try could undo another's settings, or bring back a pipeline that was deleted.
        path = route("/v1/pipelines/{}", name)
        return self._service.call("PUT", path, json=settings, retry="if_not_begun")

    def list_pipelines(self, *, limit: int | None = None) -> list[Pipeline]:
        return self._service.items("/v1/pipelines", limit)

    def get_pipeline(self, name: str) -> Pipeline:
        return self._service.get(route("/v1/pipelines/{}", name))

    def delete_pipeline(self, name: str) -> None:
        """Its runs go with it. What they made stays."""
        self._service.send("DELETE", route("/v1/pipelines/{}", name), retry="if_not_begun")

    def run_pipeline(self, name: str) -> Run:
        """Starts a run and waits for it. Ctrl-C leaves it going."""
        return self.wait_for_run(name, self.start_run(name))

    def start_run(self, name: str) -> Run:
        return self._service.create(route("/v1/pipelines/{}/runs", name))

    def wait_for_run(self, name: str, run: str | Run) -> Run:
        """The run, once it has succeeded, which one that is `waiting` for approval has."""
        path = route("/v1/pipelines/{}/runs/{}", name, run)
        step = min(10, self._service.transport.timeout_s / 2)
        while (found := self._service.get(path, wait=step))["status"] == "running":
            pass
        warn(found["warnings"])
        if found["status"] != "succeeded":
            detail = f"Run {found['id']} did not succeed. {found['summary']}"
            raise ClientError(found["error"]["code"], detail)
        return found

    def list_runs(self, name: str, *, limit: int | None = None) -> list[Run]:
        """The newest first."""
        return self._service.items(route("/v1/pipelines/{}/runs", name), limit)

    def get_run(self, name: str, run: str | Run) -> Run:
        return self._service.get(route("/v1/pipelines/{}/runs/{}", name, run))

    def approve_run(self, name: str, run: str | Run) -> Run:
        """Promotes a `waiting` run's challenger at once. The run then goes on to score with it."""
        path = route("/v1/pipelines/{}/runs/{}/approve", name, run)
        return self._service.call("POST", path, retry="if_not_begun")

    def reject_run(self, name: str, run: str | Run) -> Run:
        path = route("/v1/pipelines/{}/runs/{}/reject", name, run)
        return self._service.call("POST", path, retry="if_not_begun")
