from collections.abc import Callable, Iterable
from typing import Literal, Unpack

from ptarl_client import replies
from ptarl_client.bodies import Rows
from ptarl_client.connection import given, route
from ptarl_client.datasets import Datasets
from ptarl_client.errors import warn
from ptarl_client.options import FileOptions, MonitorSettings
from ptarl_client.predictions import SendsRows


class Monitors(Datasets, SendsRows):
    """Each takes a model's name, which is also its monitor's."""

    def set_monitor(self, name: str, **settings: Unpack[MonitorSettings]) -> replies.Monitor:
        """Logs the name's predictions from now on. A setting that is left out stays as it is."""
        path = route("/v1/monitors/{}", name)
        # A second try could undo another's settings, or bring back a monitor that was deleted.
        return self._service.call("PUT", path, json=settings, retry="if_not_begun")

    def list_monitors(self, *, limit: int | None = None) -> list[replies.Monitor]:
        return self._service.items("/v1/monitors", limit)

    def get_monitor(self, name: str) -> replies.Monitor:
        return self._service.get(route("/v1/monitors/{}", name))

    def delete_monitor(self, name: str) -> None:
        """Its rows and labels go with it."""
        # A second try could delete a monitor that was made in between.
        self._service.send("DELETE", route("/v1/monitors/{}", name), retry="if_not_begun")

    def send_labels(
        self, name: str, rows: Rows | replies.Dataset, **options: Unpack[FileOptions]
    ) -> replies.LabelCounts:
        """Takes rows of the id column and the target. Sending one twice does no harm."""
        path, is_same = route("/v1/monitors/{}/labels", name), self._pinned(name)
        return self._ask(path, rows, options, may_be_dataset=True, retry=is_same)

    def report(
        self,
        name: str,
        *,
        window: str | None = None,
        n_windows: int | None = None,
        version: int | Literal["all"] | None = None,
    ) -> replies.Report:
        """The health, scores and drift of a version, which by default is the one now served."""
        path = route("/v1/monitors/{}/report", name)
        report = self._service.analysis(path, window=window, n_windows=n_windows, version=version)
        warn(report["warnings"])
        return report

    def logged_rows(
        self, name: str, *, id: str | int | None = None, limit: int | None = None
    ) -> list[replies.LoggedRow]:
        """The newest first. With `id`, only its rows."""
        return self._service.items(route("/v1/monitors/{}/rows", name), limit, id=id)

    def erase(self, name: str, id: str | int | Iterable[str | int]) -> replies.Erased:
        """Deletes the rows and labels of one id or several. `datasets` still hold some of them."""
        if isinstance(id, bytes):  # each byte would pass for an id
            raise TypeError("An id is text or a number, not bytes.")
        ids = list(id) if isinstance(id, Iterable) and not isinstance(id, str) else [id]
        path = route("/v1/monitors/{}/rows", name)
        # A second try would report that there was nothing to erase.
        erased = self._service.call("DELETE", path, query={"id": ids}, retry="if_not_begun")
        warn(erased["warnings"])
        return erased

    def labelled_dataset(self, name: str, dataset_name: str | None = None) -> replies.Dataset:
        """A new dataset of the logged rows that have a label."""
        path = route("/v1/monitors/{}/datasets", name)
        return self._make_dataset(path, json=given(name=dataset_name), retry=self._pinned(name))

    def _pinned(self, name: str) -> Callable[[], bool]:
        """Tells whether the name still stands for the monitor that it stands for now."""
        created_at = self.get_monitor(name)["created_at"]
        return lambda: self.get_monitor(name)["created_at"] == created_at
