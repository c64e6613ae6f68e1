import re
from typing import Any, Unpack

from ptarl_client.bodies import File, opened
from ptarl_client.connection import Destination, Part, id_of, route
from ptarl_client.errors import warn
from ptarl_client.options import ModelChanges
from ptarl_client.replies import AliasedModel, AliasMove, Model

Ref = str | Model
"""An id, `name`, `name:version` or `name@alias`; or a model as a method returned it."""

_MODEL_ID = re.compile("mdl_[0-9a-f]{20}")


class Models(Part):
    def list_models(self, name: str | None = None, *, limit: int | None = None) -> list[Model]:
        """The newest first. With `name`, its versions."""
        return self._service.items("/v1/models", limit, name=name)

    def get_model(self, ref: Ref) -> Model:
        return self._service.get(route("/v1/models/{}", ref))

    def update_model(self, ref: Ref, **changes: Unpack[ModelChanges]) -> Model:
        """Sets its `description`, and merges `tags` into its own. None removes either."""
        return self._service.call(
            "PATCH", route("/v1/models/{}", self._model_id(ref)), json=changes
        )

    def delete_model(self, ref: Ref) -> None:
        """Deletes one version: of a bare name, the newest."""
        self._service.send("DELETE", route("/v1/models/{}", self._model_id(ref)))

    def register_model(self, ref: Ref, name: str, *, threshold: float | None = None) -> Model:
        """Makes a copy of this model the next version of `name`, at `threshold` if one is given."""
        path = route("/v1/models/{}/versions", self._model_id(ref))
        return self._service.create(path, json={"name": name, "threshold": threshold})

    def import_model(self, file: File, name: str | None = None) -> Model:
        """Serves a file from `download_model`, or one that the library saved."""
        with opened(file) as body:
            return self._service.create("/v1/models", query={"name": name}, body=body)

    def download_model(self, ref: Ref, destination: Destination) -> None:
        self._service.download("GET", route("/v1/models/{}/file", ref), destination)

    def download_onnx(self, ref: Ref, destination: Destination) -> None:
        self._service.download("GET", route("/v1/models/{}/onnx", ref), destination)

    def set_alias(
        self,
        ref: Ref,
        alias: str,
        *,
        force: bool = False,
        strict: bool = False,
        if_model_id: Ref | None = None,
        reason: str | None = None,
    ) -> AliasedModel:
        """Points `name@alias` at this version.

        A move that would break the alias's callers is refused, unless `force`. Other differences
        are warnings, unless `strict`. With `if_model_id`, it moves only from that model.
        """
        path = route("/v1/models/{}/aliases/{}", self._model_id(ref), alias)
        query = {"force": force or None, "strict": strict or None}
        return self._move_alias("PUT", path, query | self._asked(if_model_id, reason))

    def rollback_alias(
        self, ref: Ref, alias: str, *, if_model_id: Ref | None = None, reason: str | None = None
    ) -> AliasedModel:
        """Points `name@alias` at the version that it had before. Each call goes further back."""
        path = route("/v1/models/{}/aliases/{}/rollback", ref, alias)
        return self._move_alias("POST", path, self._asked(if_model_id, reason))

    def delete_alias(
        self, ref: Ref, alias: str, *, if_model_id: Ref | None = None, reason: str | None = None
    ) -> None:
        path, query = (
            route("/v1/models/{}/aliases/{}", ref, alias),
            self._asked(if_model_id, reason),
        )
        self._service.send("DELETE", path, query=query, retry="if_not_begun")

    def alias_history(self, ref: Ref, alias: str, *, limit: int | None = None) -> list[AliasMove]:
        """The newest move first."""
        return self._service.items(route("/v1/models/{}/aliases/{}/history", ref, alias), limit)

    def _move_alias(self, method: str, path: str, query: dict[str, Any]) -> AliasedModel:
        # A second try could undo another's move, or go back one version too many.
        model = self._service.call(method, path, query=query, retry="if_not_begun")
        warn(model["differences"])
        return model

    def _asked(self, if_model_id: Ref | None, reason: str | None) -> dict[str, Any]:
        return {"if_model_id": if_model_id and self._model_id(if_model_id), "reason": reason}

    def _model_id(self, ref: Ref) -> str:
        """By a second try, a name could stand for another version."""
        return id_of(ref) if _MODEL_ID.fullmatch(id_of(ref)) else self.get_model(ref)["id"]
