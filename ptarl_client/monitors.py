from typing import Unpack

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
        return self._service.call("PUT", route("/v1/monitors/{}", name), json=settings)

    def list_monitors(self, *, limit: int | None = None) -> list[replies.Monitor]:
        return self._service.items("/v1/monitors", limit)

    def get_monitor(self, name: str) -> replies.Monitor:
        return self._service.get(route("/v1/monitors/{}", name))

    def delete_monitor(self, name: str) -> None:
        """Its rows and labels go with it."""
        self._service.send("DELETE", route("/v1/monitors/{}", name))

    def send_labels(
        self, name: str, rows: Rows | replies.Dataset, **options: Unpack[FileOptions]
    ) -> replies.LabelCounts:
        """Takes rows of the id column and the target. Sending one twice does no harm."""
        return self._ask(route("/v1/monitors/{}/labels", name), rows, options, may_be_dataset=True)

    def report(
        self, name: str, *, window: str | None = None, n_windows: int | None = None
    ) -> replies.Report:
        """What the model has said and how right it was: in total, by `window` and by version."""
        path = route("/v1/monitors/{}/report", name)
        report = self._service.get(path, window=window, n_windows=n_windows)
        warn(report["warnings"])
        return report

    def logged_rows(
        self, name: str, *, id: str | int | None = None, limit: int | None = None
    ) -> list[replies.LoggedRow]:
        """The newest first. With `id`, only its rows."""
        return self._service.items(route("/v1/monitors/{}/rows", name), limit, id=id)

    def erase(self, name: str, id: str | int) -> replies.Erased:
        """Deletes the rows and labels of one id."""
        path = route("/v1/monitors/{}/rows", name)
        # A second try would report that there was nothing to erase.
        return self._service.call("DELETE", path, query={"id": id}, retry="if_not_begun")

    def labelled_dataset(self, name: str, dataset_name: str | None = None) -> replies.Dataset:
        """A new dataset of the logged rows that have a label."""
        path = route("/v1/monitors/{}/datasets", name)
        return self._make_dataset(path, json=given(name=dataset_name))
