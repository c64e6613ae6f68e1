from collections.abc import Sequence
from typing import Literal, Unpack

from ptarl_client import replies
from ptarl_client.bodies import Rows
from ptarl_client.connection import Destination, id_of, route
from ptarl_client.datasets import DatasetRef, Datasets
from ptarl_client.errors import warn
from ptarl_client.jobs import FileFormat, format_of
from ptarl_client.models import Ref
from ptarl_client.options import FileOptions, PredictOptions
from ptarl_client.predictions import SendsRows

HeldOutPart = Literal["test", "validation"]


class Insight(Datasets, SendsRows):
    def prototypes(self, ref: Ref) -> list[replies.Prototype]:
        return self._service.get(route("/v1/models/{}/prototypes", ref))["prototypes"]

    def rules(self, ref: Ref) -> list[replies.Rule]:
        """A single tree as rules."""
        return self._service.get(route("/v1/models/{}/rules", ref))["rules"]

    def figures(self, ref: Ref) -> replies.Figures:
        """The paper's figures for this model, as data."""
        return self._service.get(route("/v1/models/{}/figures", ref))

    def explain(
        self,
        ref: Ref,
        rows: Rows,
        *,
        for_class: replies.Label | None = None,
        **options: Unpack[PredictOptions],
    ) -> replies.Explanations:
        """Splits each prediction by prototype and by column."""
        query = {"for_class": for_class, **options}
        return self._ask(route("/v1/models/{}/explain", ref), rows, query)

    def what_if(
        self,
        ref: Ref,
        rows: Rows,
        column: str,
        *,
        n_points: int | None = None,
        **options: Unpack[PredictOptions],
    ) -> replies.WhatIf:
        """Predicts each row as `column` runs over its training values."""
        query = {"column": column, "n_points": n_points, **options}
        return self._ask(route("/v1/models/{}/what-if", ref), rows, query)

    def neighbours(
        self,
        ref: Ref,
        rows: Rows,
        *,
        k: int | None = None,
        dataset: DatasetRef | None = None,
        **options: Unpack[PredictOptions],
    ) -> replies.Neighbours:
        """The nearest rows of a dataset: by default, of the one that the model was trained on."""
        query = {"k": k, "dataset_id": dataset and self._dataset_id(dataset), **options}
        return self._ask(route("/v1/models/{}/neighbours", ref), rows, query)

    def evaluate(
        self,
        ref: Ref,
        data: Rows | replies.Dataset,
        *,
        by: str | None = None,
        threshold: float | None = None,
        against: Ref | None = None,
        metric: str | None = None,
        **options: Unpack[FileOptions],
    ) -> replies.Evaluation:
        """Scores the model on labelled rows. `by` adds `groups`, and `against` a `comparison`."""
        compared = {"against": against and id_of(against), "metric": metric}
        query = {"by": by, "threshold": threshold, **compared, **options}
        return self._ask(route("/v1/models/{}/evaluate", ref), data, query, may_be_dataset=True)

    def drift(
        self,
        ref: Ref,
        data: Rows | replies.Dataset,
        *,
        significance: float | None = None,
        **options: Unpack[FileOptions],
    ) -> replies.Drift:
        """Compares rows with the training data. It needs no labels."""
        query = {"significance": significance, **options}
        return self._ask(route("/v1/models/{}/drift", ref), data, query, may_be_dataset=True)

    def held_out(
        self, ref: Ref, *, part: HeldOutPart | None = None, limit: int | None = None
    ) -> replies.HeldOut:
        """The rows that the model's scores come from, with its answers."""
        path = route("/v1/models/{}/held-out", ref)
        return self._service.analysis(path, part=part, limit=limit, format="json")

    def download_held_out(
        self,
        ref: Ref,
        destination: Destination,
        *,
        part: HeldOutPart | None = None,
        format: FileFormat | None = None,
    ) -> None:
        """The same rows: as Parquet if the path ends in .parquet, else as CSV."""
        path = route("/v1/models/{}/held-out", ref)
        query = {"part": part, "format": format or format_of(destination)}
        self._service.download("GET", path, destination, query=query)

    def evaluate_held_out(
        self,
        ref: Ref,
        *,
        part: HeldOutPart | None = None,
        by: str | None = None,
        threshold: float | None = None,
    ) -> replies.Evaluation:
        """What `evaluate` gives, on those rows."""
        path = route("/v1/models/{}/held-out/evaluation", ref)
        reply = self._service.analysis(path, part=part, by=by, threshold=threshold)
        warn(reply["warnings"])
        return reply

    def download_report(
        self,
        ref: Ref,
        destination: Destination,
        *,
        by: str | Sequence[str] = (),
        part: HeldOutPart | None = None,
        dataset: DatasetRef | None = None,
    ) -> None:
        """One HTML file to print and sign: of the held-out rows, or of a labelled `dataset`."""
        columns = [by] if isinstance(by, str) else list(by)
        query = {"by": columns, "part": part, "dataset_id": dataset and self._dataset_id(dataset)}
        self._service.download("GET", route("/v1/models/{}/report", ref), destination, query=query)
