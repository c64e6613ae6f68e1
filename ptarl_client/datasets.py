from collections.abc import Iterable
from typing import Any, Literal, Unpack

from ptarl_client.bodies import Frame, Rows, dataset_id, is_frame, opened
from ptarl_client.connection import Part, given, route
from ptarl_client.errors import ApiError, warn
from ptarl_client.options import RereadOptions, UploadOptions
from ptarl_client.replies import Dataset

DatasetRef = str | Dataset


class Datasets(Part):
    def upload(
        self, data: Rows, name: str | None = None, **options: Unpack[UploadOptions]
    ) -> Dataset:
        """Stores a table. `name` is by default the file's."""
        with opened(data, key=None) as body:
            query = {"name": name or body.name, **options}
            dataset = self._service.create("/v1/datasets", query=query, body=body)
        if is_frame(data):
            dataset = self._with_categoricals(dataset, data)
        warn(dataset["warnings"])
        return dataset

    def reread(
        self, dataset: DatasetRef, name: str | None = None, **options: Unpack[RereadOptions]
    ) -> Dataset:
        """A new dataset from this one's file. An option that is None is guessed again."""
        path = route("/v1/datasets/{}/reread", self._dataset_id(dataset))
        return self._make_dataset(path, json={"name": name, **options})

    def join_datasets(
        self,
        datasets: Iterable[DatasetRef],
        name: str | None = None,
        *,
        columns: Literal["same", "shared"] | None = None,
        id_column: str | None = None,
        keep_all: bool = False,
    ) -> Dataset:
        """A new dataset of these, the oldest first. With `shared`, of the columns that all have.

        Unless `keep_all`, it has each id's newest row, and the rows that they share only once.
        """
        ids = list(map(self._dataset_id, datasets))
        request = given(name=name, columns=columns, id_column=id_column, keep_all=keep_all or None)
        return self._make_dataset("/v1/datasets/join", json={"dataset_ids": ids, **request})

    def list_datasets(self, *, limit: int | None = None) -> list[Dataset]:
        """The newest first."""
        return self._service.items("/v1/datasets", limit)

    def get_dataset(self, dataset: DatasetRef) -> Dataset:
        """By id; or by name, for the newest that has it."""
        if dataset_id(dataset):
            return self._service.get(route("/v1/datasets/{}", dataset))
        for found in self._service.pages("/v1/datasets", 100):
            if found["name"] == dataset:
                return found
        raise ApiError("not_found", f"No dataset has the id or name {dataset!r}.", 404)

    def dataset_rows(
        self, dataset: DatasetRef, *, offset: int | None = None, limit: int | None = None
    ) -> list[dict[str, Any]]:
        """One page of rows, as they were understood."""
        path = route("/v1/datasets/{}/rows", self._dataset_id(dataset))
        return self._service.analysis(path, offset=offset, limit=limit)["rows"]

    def delete_dataset(self, dataset: DatasetRef) -> None:
        """Its models stay."""
        self._service.send("DELETE", route("/v1/datasets/{}", self._dataset_id(dataset)))

    def _with_categoricals(self, dataset: Dataset, frame: Frame) -> Dataset:
        """Parquet cannot mark numbers as categories, and as text a class 3 would come back "3"."""
        from ptarl_client.frames import categorical_columns

        others = {
            column["name"] for column in dataset["columns"] if column["type"] != "categorical"
        }
        if not (mistyped := others & categorical_columns(frame)):
            return dataset
        path = route("/v1/datasets/{}", dataset)
        types = dict.fromkeys(mistyped, "categorical")
        retyped = self._service.create(f"{path}/reread", json={"column_types": types})
        self._service.send("DELETE", path)
        return retyped

    def _dataset_id(self, dataset: DatasetRef) -> str:
        """By a second try, a name could stand for another dataset."""
        return dataset_id(dataset) or self.get_dataset(dataset)["id"]

    def _make_dataset(self, path: str, **request: Any) -> Dataset:
        dataset = self._service.create(path, **request)
        warn(dataset["warnings"])
        return dataset
