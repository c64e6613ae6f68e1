"""What POST /v1/jobs takes: a union on `kind`."""

from typing import Annotated, Any, Literal, TypeVar, get_args

from fastapi.exceptions import RequestValidationError
from pydantic import (
    AfterValidator,
    ConfigDict,
    Discriminator,
    Field,
    Tag,
    TypeAdapter,
    ValidationError,
    WithJsonSchema,
    field_validator,
)

from app.api.fields import check_types, type_errors
from app.api.schemas.common import Name
from app.connections.places import Destination, Source
from app.services.submissions import Order
from app.store.tables import Kind
from ptarl_core.base import Record
from ptarl_core.classical import METHODS
from ptarl_core.config import Algorithm, CompareConfig, SearchConfig, TrainConfig
from ptarl_core.model import Extras
from ptarl_core.networks import BACKBONES, PSpaceParams, TrainingParams

R = TypeVar("R", bound=Record)
Device = Literal["auto", "cpu", "cuda"]
BackboneName = Annotated[str, WithJsonSchema({"type": "string", "enum": list(BACKBONES)})]


_PARAMS: dict[str, list[type[Record]]] = {
    **{name: [b.Params, TrainingParams, PSpaceParams] for name, b in BACKBONES.items()},
    **{name: [method.Params] for name, method in METHODS.items()},
}


def _params_schema() -> dict[str, Any]:
    def of(name: str, groups: list[type[Record]]) -> dict[str, Any]:
        fields = (group.model_json_schema()["properties"].items() for group in groups)
        properties = {key: value for items in fields for key, value in items}
        return {
            "title": name,
            "type": "object",
            "properties": properties,
            "additionalProperties": False,
        }

    return {
        "description": "Hyper-parameters, by backbone (at the paper's defaults) or by algorithm.",
        "anyOf": [of(name, groups) for name, groups in _PARAMS.items()],
    }


def _with_checked_types(params: dict[str, Any]) -> dict[str, Any]:
    """The recipe has yet to choose whose they are, so a type passes if any takes it."""
    groups = dict.fromkeys(group for groups in _PARAMS.values() for group in groups)
    for name, value in params.items():
        takers = [TypeAdapter(group) for group in groups if name in group.model_fields]
        errors = [type_errors(taker, {name: value}) for taker in takers]
        if errors and all(errors):
            raise ValueError(f"{name}: {errors[0][0]['msg']}")
    return params


class _OnDataset(Record):
    dataset_id: str
    """A dataset's id; or its name, for the newest that has it."""

    def part(self, kind: type[R]) -> R:
        return kind(**self.model_dump(include=set(kind.model_fields)))


class _Training(_OnDataset):
    name: Name | None = None
    """Makes the model, or the best of them, the next version of this name."""
    device: Device = "auto"
    """For networks. `auto` goes to a GPU worker where one is alive."""
    backbone: BackboneName | None = None
    """If left out: `tabm` in the default recipe, `mlp` in the paper's."""

    def order(self, settings_from: str | None) -> Order:
        return Order(self.dataset_id, self.name, self.device, settings_from)


class _OneAlgorithm(_Training, TrainConfig):
    algorithm: Algorithm = "ptarl"
    """`backbone` is phase 1 alone. Only `ptarl` has coordinates."""
    params: Annotated[
        dict[str, Any], AfterValidator(_with_checked_types), WithJsonSchema(_params_schema())
    ] = Field(default_factory=dict)


class TrainRequest(_OneAlgorithm):
    model_config = ConfigDict(
        json_schema_extra={
            "examples": [{"dataset_id": "iris.csv", "target": "species", "name": "iris"}]
        }
    )

    kind: Literal["train"] = "train"


class TuneRequest(_OneAlgorithm, SearchConfig):
    """`params` stay fixed in every trial, and `time_limit_s` is for the whole search."""

    kind: Literal["tune"]


class CompareRequest(_Training, CompareConfig):
    kind: Literal["compare"]

    @field_validator("params")
    @classmethod
    def _of_their_types(cls, params: dict[str, Any]) -> dict[str, Any]:
        return {algorithm: _with_checked_types(given) for algorithm, given in params.items()}


class ScoreRequest(_OnDataset, Extras):
    kind: Literal["score"]
    model_id: str
    """A model's id, `name`, `name:version` or `name@alias`, as it stands now."""
    destination: Destination | None = None
    """Where to write the rows, which can be downloaded all the same."""


class ImportRequest(Record):
    kind: Literal["import"]
    source: Source
    name: str | None = None
    """The dataset's. If left out, that of the table, the file or the connection."""


class RetrainRequest(_OnDataset):
    """Starts from an earlier model's settings. Any field of its kind may be given, and holds."""

    model_config = ConfigDict(extra="allow")

    settings_from: str
    """A model's id, `name`, `name:version` or `name@alias`."""
    kind: Literal["train", "tune", "compare"] = "train"

    def over(self, settings: dict[str, Any]) -> TrainRequest | TuneRequest | CompareRequest:
        given = self.model_dump(exclude={"settings_from"})
        request = _REQUESTS[self.kind]
        known = TrainConfig.model_fields.keys() & request.model_fields.keys()
        kept = {name: value for name, value in settings.items() if name in known}
        for rivals in _EITHER:
            if rivals & given.keys():
                kept = {name: value for name, value in kept.items() if name not in rivals}
        # Hyper-parameters are those of one algorithm, backbone and recipe.
        params = kept.pop("params", {})
        is_same = all(given.get(name, kept.get(name)) == kept.get(name) for name in _OF_PARAMS)
        if is_same and self.kind != "compare":
            changes = given.get("params", {})
            given["params"] = params | changes if isinstance(changes, dict) else changes
        check_types(TypeAdapter(request), kept | given)
        try:
            return request.model_validate(kept | given)
        except ValidationError as error:
            raise RequestValidationError(error.errors()) from None


_REQUESTS: dict[str, type[TrainRequest | TuneRequest | CompareRequest]] = {
    "train": TrainRequest,
    "tune": TuneRequest,
    "compare": CompareRequest,
}
_OF_PARAMS = ("algorithm", "backbone", "recipe")
_EITHER = (
    {"split_by", "split_column", "time_column", "group_column"},
    {"threshold", "tune_threshold", "costs"},
    {"loss", "quantile"},
)
"""Giving one of these takes the place of the earlier model's others."""


def _kind(request: Any) -> Any:
    if isinstance(request, dict) and "settings_from" in request:
        return "retrain"
    kind = request.get("kind", "train") if isinstance(request, dict) else "train"
    return kind if isinstance(kind, str) else None


JobRequest = Annotated[
    Annotated[TrainRequest, Tag("train")]
    | Annotated[CompareRequest, Tag("compare")]
    | Annotated[TuneRequest, Tag("tune")]
    | Annotated[ScoreRequest, Tag("score")]
    | Annotated[ImportRequest, Tag("import")]
    | Annotated[RetrainRequest, Tag("retrain")],
    Discriminator(
        _kind,
        custom_error_type="unknown_kind",
        custom_error_message=f"`kind` must be one of {', '.join(get_args(Kind))}",
    ),
]

_EXAMPLES: dict[str, dict[str, Any]] = {
    "train": {"target": "species", "name": "iris"},
    "compare": {"kind": "compare", "target": "species", "time_limit_s": 60},
    "tune": {"kind": "tune", "target": "species", "algorithm": "lightgbm", "n_trials": 20},
    "retrain": {"settings_from": "iris", "name": "iris"},
    "score": {"kind": "score", "model_id": "iris", "coordinates": True},
}
EXAMPLES: dict[str, Any] = {
    kind: {"value": {"dataset_id": "iris.csv"} | fields} for kind, fields in _EXAMPLES.items()
}
