"""What a user may ask of a training run."""

from dataclasses import dataclass
from typing import Any, Literal, Self

from pydantic import Field, ValidationError, model_validator

from ptarl_core.backbones import BACKBONES
from ptarl_core.backbones.custom import CustomParams
from ptarl_core.errors import ConfigError, explain, quote, suggestion
from ptarl_core.params import PSpaceParams, TrainingParams
from ptarl_core.record import Record
from ptarl_core.tables.plan import DataConfig
from ptarl_core.tables.target import Target

Algorithm = Literal["ptarl", "backbone"]
Recipe = Literal["default", "paper"]

CUSTOM_BACKBONE = "custom"
_RECIPE_BACKBONES = {"default": "tabm", "paper": "mlp"}


@dataclass(frozen=True)
class Params:
    """A flat `params`, checked and sorted by who reads it."""

    training: TrainingParams
    pspace: PSpaceParams | None
    architecture: Record

    def flat(self) -> dict[str, Any]:
        groups = (self.architecture, self.training, self.pspace)
        return {name: value for group in groups if group for name, value in group}


class TrainConfig(DataConfig):
    algorithm: Algorithm = "ptarl"
    """`backbone` is phase 1 alone: the plain network, with no coordinates."""
    recipe: Recipe = "default"
    """`default` is tuned for accuracy; `paper` follows Ye et al. 2024."""
    backbone: str | None = None
    """If left out: `tabm` in the default recipe, `mlp` in the paper's."""
    seed: int = Field(0, ge=0, lt=2**32)
    max_epochs: int | None = Field(None, ge=1, le=100_000)
    """The most epochs of each phase."""
    time_limit_s: float | None = Field(None, gt=0, le=30 * 86_400)
    """Seconds for the whole run, which then ends with the best model so far."""
    refit: bool = False
    """End by training again on all labelled rows, for the epochs that validation chose."""
    class_weight: Literal["balanced"] | None = None
    """`balanced` weighs each class alike in the loss, however few its rows."""
    tune_threshold: bool = False
    """For two classes: choose the decision threshold with the best validation `f1_macro`."""
    params: dict[str, Any] = {}
    """Hyper-parameters that replace the recipe's."""

    @model_validator(mode="after")
    def _params_are_known(self) -> Self:
        self.sort_params({})
        return self

    @property
    def backbone_name(self) -> str:
        return _RECIPE_BACKBONES[self.recipe] if self.backbone is None else self.backbone

    def sort_params(self, defaults: dict[str, Any]) -> Params:
        """`params` over `defaults`, of which those that do not apply are passed over."""
        architecture = architecture_params(self.backbone_name)
        groups: list[type[Record]] = [TrainingParams, architecture]
        if self.algorithm == "ptarl":
            groups.append(PSpaceParams)
        known = [name for group in groups for name in group.model_fields]
        if unknown := [name for name in self.params if name not in known]:
            raise ConfigError(
                f"params: {quote(unknown[0])} is no hyper-parameter of algorithm {self.algorithm} "
                f"on backbone {self.backbone_name}. {suggestion(unknown[0], known)}"
            )
        given = defaults | self.params

        def pick(group: type[Record]) -> dict[str, Any]:
            return {name: given[name] for name in group.model_fields if name in given}

        try:
            return Params(
                TrainingParams(**pick(TrainingParams)),
                PSpaceParams(**pick(PSpaceParams)) if PSpaceParams in groups else None,
                architecture(**pick(architecture)),
            )
        except ValidationError as error:
            raise ConfigError(explain(error, "params")) from None

    def check_target(self, target: Target) -> None:
        if self.class_weight and not target.classes:
            raise ConfigError("`class_weight` needs classes, and the task is regression.")
        if self.tune_threshold and target.task != "binary":
            raise ConfigError(f"`tune_threshold` needs a binary task, not {target.task}.")


def architecture_params(backbone: str) -> type[Record]:
    if backbone == CUSTOM_BACKBONE:
        return CustomParams
    if backbone not in BACKBONES:
        raise ConfigError(
            f"backbone: {quote(backbone)} is unknown. {suggestion(backbone, BACKBONES)}"
        )
    return BACKBONES[backbone].Params
