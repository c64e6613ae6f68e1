import json
from collections.abc import Sized
from contextlib import nullcontext
from typing import Any, TypeVar, Unpack, cast, overload

from ptarl_client import replies
from ptarl_client.bodies import Frame, Rows, as_json, dataset_id, is_frame, opened
from ptarl_client.connection import Destination, Part, new_key, route
from ptarl_client.errors import warn
from ptarl_client.models import Ref
from ptarl_client.options import PredictOptions

F = TypeVar("F", bound=Frame)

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
        """For a pandas frame it gives a frame with the same index; for other rows, the reply."""
        path = route("/v1/models/{}/predict", ref)
        is_long = (
            not (is_frame(rows) or isinstance(rows, list)) or len(cast(Sized, rows)) > _FEW_ROWS
        )
        reply = self._ask(path, rows, options, headers=new_key(), is_long=is_long)
        if not is_frame(rows):
            return reply
        from ptarl_client.frames import answers_frame

        first = reply["predictions"][0] if reply["predictions"] else {}
        return answers_frame(reply, rows, list(first.get("keep") or ()))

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
