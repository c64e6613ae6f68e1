"""What this service can train."""

from typing import Any, get_args

from app.api.auth import guarded_router
from app.api.schemas.common import Page
from ptarl_core.base import Loss, Record
from ptarl_core.classical import METHODS
from ptarl_core.config import Algorithm
from ptarl_core.networks import BACKBONES, PSpaceParams, TrainingParams

router = guarded_router("/v1/algorithms", "Jobs", "predict")

Schemas = dict[str, dict[str, Any]]


class AlgorithmInfo(Record):
    name: Algorithm
    installed: bool = True
    regression: bool = True
    """Whether it predicts numbers too. Each predicts classes."""
    losses: list[Loss]
    monotone: bool = False
    params: Schemas
    """The JSON Schema of each hyper-parameter. A network's defaults are the paper's."""
    backbones: dict[str, Schemas] | None = None
    """Of a network: each backbone, with the hyper-parameters that it adds."""


def _params(*groups: type[Record]) -> Schemas:
    return {k: x for group in groups for k, x in group.model_json_schema()["properties"].items()}


def _describe(name: Algorithm) -> AlgorithmInfo:
    if method := METHODS.get(name):
        return AlgorithmInfo(
            name=name,
            installed=method.is_installed,
            regression=method.does_regression,
            losses=list(method.losses) * method.does_regression,
            monotone=method.takes_monotone,
            params=_params(method.Params),
        )
    return AlgorithmInfo(
        name=name,
        losses=list(get_args(Loss)),
        params=_params(TrainingParams, *[PSpaceParams] * (name == "ptarl")),
        backbones={key: _params(backbone.Params) for key, backbone in BACKBONES.items()},
    )


@router.get("")
def list_algorithms() -> Page[AlgorithmInfo]:
    """Each algorithm, whether it is installed here, and the problems and options that it takes."""
    return Page(items=list(map(_describe, get_args(Algorithm))), next=None)
