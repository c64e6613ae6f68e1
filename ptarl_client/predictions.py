import json
from collections.abc import Sized
from contextlib import nullcontext
from typing import Any, TypeVar, Unpack, cast, overload

from ptarl_client import replies
from ptarl_client.bodies import (
    Frame,
    PolarsFrame,
    Rows,
    as_json,
    dataset_id,
    is_frame,
    is_polars,
    opened,
)
from ptarl_client.connection import Destination, Part, new_key, route
from ptarl_client.errors import warn
from ptarl_client.models import Ref
from ptarl_client.options import PredictOptions

F = TypeVar("F", bound=Frame | PolarsFrame)

_FEW_ROWS = 100


class SendsRows(Part):
    def _ask(
        self, path: str, rows: Any, query: Any, *, may_be_dataset: bool = False, **request: Any
    ) -> Any:
        stored = may_be_dataset and dataset_id(rows)
        with nullcontext(as_json({"dataset_id": stored})) if stored else opened(rows) as body:
            reply = self._service.call("POST", path, query=query, body=body, **request)
        warn(reply["warnings"])
        return reply


class Predictions(SendsRows):
    @overload
    def predict(  # type: ignore[overload-overlap]  # a frame is also an ArrowTable
        self, ref: Ref, rows: F, **options: Unpack[PredictOptions]
    ) -> F: ...

    @overload
    def predict(
        self, ref: Ref, rows: Rows, **options: Unpack[PredictOptions]
    ) -> replies.Predictions: ...

    def predict(self, ref: Ref, rows: Rows, **options: Unpack[PredictOptions]) -> Any:
        """For a pandas or Polars frame it gives one of that kind; for other rows, the reply."""
        path = route("/v1/models/{}/predict", ref)
        as_frame = is_frame(rows) or is_polars(rows)
        is_long = not (as_frame or isinstance(rows, list)) or len(cast(Sized, rows)) > _FEW_ROWS
        reply = self._ask(path, rows, options, headers=new_key(), is_long=is_long)
        if not as_frame:
            return reply
        from ptarl_client.frames import answers_frame

        return answers_frame(reply, rows, int(options.get("reasons") or 0))

    def download_predictions(
        self, ref: Ref, rows: Rows, destination: Destination, **options: Unpack[PredictOptions]
    ) -> None:
        """Predicts, and writes the answers as CSV."""
        path, sent = route("/v1/models/{}/predict", ref), {"Accept": "text/csv", **new_key()}
        with opened(rows) as body:
            headers = self._service.download(
                "POST", path, destination, query=options, body=body, headers=sent
            )
        warn(json.loads(headers.get("PTaRL-Warnings", "[]")))
