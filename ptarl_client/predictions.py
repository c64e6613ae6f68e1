import json
from typing import Any, TypeVar, Unpack, overload

from ptarl_client import replies
from ptarl_client.bodies import Frame, Rows, as_json, dataset_id, is_frame, opened
from ptarl_client.connection import Destination, Part, route
from ptarl_client.errors import warn
from ptarl_client.models import Ref
from ptarl_client.options import PredictOptions

F = TypeVar("F", bound=Frame)


class SendsRows(Part):
    def _ask(self, path: str, rows: Any, query: Any, *, may_be_dataset: bool = False) -> Any:
        if may_be_dataset and (stored := dataset_id(rows)):
            body = as_json({"dataset_id": stored})
            reply = self._service.call("POST", path, query=query, body=body)
        else:
            with opened(rows) as body:
                reply = self._service.call("POST", path, query=query, body=body)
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
        reply = self._ask(route("/v1/models/{}/predict", ref), rows, options)
        if not is_frame(rows):
            return reply
        from ptarl_client.frames import answers_frame

        first = reply["predictions"][0] if reply["predictions"] else {}
        return answers_frame(reply, rows, list(first.get("keep") or ()))

    def download_predictions(
        self, ref: Ref, rows: Rows, destination: Destination, **options: Unpack[PredictOptions]
    ) -> None:
        """Predicts, and writes the answers as CSV."""
        path, accept = route("/v1/models/{}/predict", ref), {"Accept": "text/csv"}
        with opened(rows) as body:
            headers = self._service.download(
                "POST", path, destination, query=options, body=body, headers=accept
            )
        warn(json.loads(headers.get("PTaRL-Warnings", "[]")))
