import json
import math
import os
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, suppress
from typing import Any, Literal, Unpack, cast

import httpx

from ptarl_client.bodies import Rows, dataset_id
from ptarl_client.connection import Destination, given, id_of, log, new_key, route
from ptarl_client.datasets import Datasets
from ptarl_client.errors import ApiError, ClientError, JobFailedError, warn
from ptarl_client.models import Models, Ref
from ptarl_client.options import Extras, JobFields, UploadOptions
from ptarl_client.progress import JobBars
from ptarl_client.replies import Dataset, Epoch, Event, Job, Leaderboard, Model, Trials

JobRef = str | Job
FileFormat = Literal["csv", "parquet"]

_ACTIVE = ("queued", "running")


class Jobs(Datasets, Models):
    def train(
        self,
        data: Rows | Dataset,
        target: str | None = None,
        *,
        read: UploadOptions | None = None,
        **fields: Unpack[JobFields],
    ) -> Model:
        """Trains on a dataset, or on a table that it first uploads with the options in `read`.

        It waits for the model, and raises JobFailedError if none comes. Ctrl-C cancels the job.
        """
        job = self.wait(self.submit(data, target, read=read, **fields), cancel_on_interrupt=True)
        return self.get_model(id_of(job["model_id"]))

    def tune(
        self,
        data: Rows | Dataset,
        target: str | None = None,
        *,
        read: UploadOptions | None = None,
        **fields: Unpack[JobFields],
    ) -> Model:
        """As `train`, with a search for the best parameters."""
        fields["kind"] = "tune"
        return self.train(data, target, read=read, **fields)

    def compare(
        self,
        data: Rows | Dataset,
        target: str | None = None,
        *,
        read: UploadOptions | None = None,
        **fields: Unpack[JobFields],
    ) -> Leaderboard:
        """As `train`, with several algorithms on one split."""
        fields["kind"] = "compare"
        job = self.submit(data, target, read=read, **fields)
        return self.leaderboard(self.wait(job, cancel_on_interrupt=True))

    def score(
        self,
        ref: Ref,
        data: Rows | Dataset,
        *,
        read: UploadOptions | None = None,
        destination: Mapping[str, str | None] | None = None,
        **extras: Unpack[Extras],
    ) -> Job:
        """Predicts a table of any size on a worker, and waits. `download_result` has the rows.

        A `destination` has a `connection`, a `table` or `path` to write them to, and any `mode`.
        """
        fields: dict[str, Any] = {"kind": "score", "model_id": id_of(ref), **extras}
        fields |= given(destination=destination and dict(destination))
        if isinstance(fields.get("keep"), str):
            fields["keep"] = [fields["keep"]]
        return self.wait(self.submit(data, read=read, **fields), cancel_on_interrupt=True)

    def list_connections(self) -> list[dict[str, Any]]:
        """The operator's databases and buckets, each with its `name`, `kind` and `write`."""
        return self._service.get("/v1/connections")["items"]

    def import_dataset(
        self,
        connection: str,
        *,
        table: str | None = None,
        query: str | None = None,
        path: str | None = None,
        name: str | None = None,
        read: UploadOptions | None = None,
    ) -> Dataset:
        """Makes a dataset of a connection's table, query, file or folder, and waits for it."""
        source = given(connection=connection, table=table, query=query, path=path, read=read)
        job = self._submit({"kind": "import", "source": source, "name": name})
        return self.get_dataset(id_of(self.wait(job, cancel_on_interrupt=True)["dataset_id"]))

    def submit(
        self,
        data: Rows | Dataset,
        target: str | None = None,
        *,
        read: UploadOptions | None = None,
        **fields: Unpack[JobFields],
    ) -> Job:
        """Starts a job of any `kind` on these rows, and does not wait for it."""
        request: dict[str, Any] = {**given(target=target), **fields}
        for field in ("settings_from", "model_id"):
            if request.get(field):
                request[field] = self._model_id(request[field])
        if stored := dataset_id(data):
            if read:
                raise TypeError("A stored dataset has been read already. See `reread`.")
            return self._submit(request | {"dataset_id": stored})
        uploaded = self.upload(cast(Rows, data), **read or {})
        try:
            return self._submit(request | {"dataset_id": uploaded["id"]})
        except ApiError:
            with suppress(ClientError):  # the caller never saw its id
                self._service.send("DELETE", route("/v1/datasets/{}", uploaded), retry="never")
            raise

    def wait(
        self, job: JobRef, *, timeout_s: float | None = None, cancel_on_interrupt: bool = False
    ) -> Job:
        """The job, once it has succeeded. After `timeout_s` it raises, and the job goes on."""
        try:
            ended = self._follow(job, math.inf if timeout_s is None else timeout_s)
        except KeyboardInterrupt:
            if cancel_on_interrupt:
                self._abandon(job)
            raise
        if ended["status"] != "succeeded":
            cause = ended["error"] or {"code": "cancelled", "detail": "The job was cancelled."}
            error = JobFailedError(cause["code"], cause["detail"])
            error.job = ended
            raise error
        return ended

    def list_jobs(
        self,
        *,
        status: str | None = None,
        kind: str | None = None,
        parent_id: str | None = None,
        limit: int | None = None,
    ) -> list[Job]:
        """The newest first."""
        return self._service.items("/v1/jobs", limit, status=status, kind=kind, parent_id=parent_id)

    def get_job(self, job: JobRef) -> Job:
        return self._service.get(route("/v1/jobs/{}", job))

    def cancel_job(self, job: JobRef) -> Job:
        """A queued job ends at once, and a running one within seconds."""
        return self._service.call("POST", route("/v1/jobs/{}/cancel", job), is_long=False)

    def delete_job(self, job: JobRef) -> None:
        """Its model stays."""
        self._service.send("DELETE", route("/v1/jobs/{}", job))

    def epochs(self, job: JobRef) -> list[Epoch]:
        """The losses and validation metrics of each epoch so far."""
        return self._service.get(route("/v1/jobs/{}/metrics", job))["items"]

    def events(self, job: JobRef) -> Iterator[Event]:
        """Each epoch and change of status as it comes, until the job ends."""
        path, headers = route("/v1/jobs/{}/events", job), dict[str, str]()
        while True:  # a stream that breaks off is taken up after its last epoch
            response = self._service.send("GET", path, headers=headers, receive=None)
            with closing(response), suppress(httpx.TransportError):
                for fields in _server_sent(response):
                    if "id" in fields:
                        headers["Last-Event-ID"] = fields["id"]
                    data = json.loads(fields["data"])
                    yield {"event": fields["event"], "data": data}
                    if fields["event"] == "job" and data["status"] not in _ACTIVE:
                        return
            time.sleep(0.5)

    def leaderboard(self, job: JobRef) -> Leaderboard:
        """A comparison's candidates, the best on validation first."""
        return self._service.get(route("/v1/jobs/{}/leaderboard", job))

    def trials(self, job: JobRef) -> Trials:
        """A search's trials so far."""
        return self._service.get(route("/v1/jobs/{}/trials", job))

    def download_result(
        self, job: JobRef, destination: Destination, *, format: FileFormat | None = None
    ) -> None:
        """A scoring job's rows: as Parquet if the path ends in .parquet, else as CSV."""
        query = {"format": format or format_of(destination)}
        self._service.download("GET", route("/v1/jobs/{}/result", job), destination, query=query)

    def _submit(self, request: dict[str, Any]) -> Job:
        sent: dict[str, Any] = {"json": request, "headers": new_key()}
        try:
            return self._service.call("POST", "/v1/jobs", **sent)
        except KeyboardInterrupt:
            sent |= {"retry": "never", "is_long": False}
            with suppress(ClientError):  # it may have arrived, and only its key can find the job
                self._abandon(self._service.call("POST", "/v1/jobs", **sent))
            raise

    def _abandon(self, job: JobRef) -> None:
        try:
            path = route("/v1/jobs/{}/cancel", job)
            self._service.send("POST", path, retry="never", is_long=False)
            log.warning("Cancelled the job.")
        except ClientError as error:
            log.warning("Could not cancel %s: %s", id_of(job), error)

    def _follow(self, ref: JobRef, timeout_s: float) -> Job:
        service, deadline, told = self._service, time.monotonic() + timeout_s, set[str]()
        step = min(0.5 if service.shows_progress else 10, service.transport.timeout_s / 2)
        path = route("/v1/jobs/{}", ref)
        job = service.call("GET", path, deadline=deadline)
        with closing(JobBars()) as bars:
            while True:
                if service.shows_progress:
                    bars.show(job)
                if has_ended := job["status"] not in _ACTIVE:
                    bars.close()
                warn(warning for warning in job["warnings"] if warning not in told)
                told.update(job["warnings"])
                if has_ended:
                    return job
                if (left := deadline - time.monotonic()) <= 0:
                    detail = f"Job {job['id']} is still {job['status']} after {timeout_s:g} s."
                    raise ClientError("timeout", detail)
                job = service.call("GET", path, query={"wait": min(step, left)}, deadline=deadline)


def format_of(destination: Destination) -> FileFormat:
    name = os.fspath(destination) if isinstance(destination, str | os.PathLike) else ""
    return "parquet" if name.lower().endswith(".parquet") else "csv"


def _server_sent(response: httpx.Response) -> Iterator[dict[str, str]]:
    """`iter_lines` would also split at the Unicode line breaks that a column's name may hold."""
    held = ""
    for text in response.iter_text():
        *events, held = (held + text).split("\n\n")
        for event in events:
            parts = (line.partition(": ") for line in event.split("\n"))
            if "data" in (fields := {name: value for name, _, value in parts}):
                yield fields
