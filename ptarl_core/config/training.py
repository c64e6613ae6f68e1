"""What a user may ask of a training run."""

from dataclasses import dataclass
from typing import Any, Literal, Self, TypeVar

from pydantic import Field, ValidationError, model_validator

from ptarl_core.base.record import Record
from ptarl_core.base.search_space import Range, SearchSpace
from ptarl_core.classical import METHODS
from ptarl_core.classical.base import Method
from ptarl_core.config.problem import ProblemConfig
from ptarl_core.errors import ConfigError, explain, quote, suggestion
from ptarl_core.networks.backbones import BACKBONES
from ptarl_core.networks.backbones.embedding import Inputs
from ptarl_core.networks.params import PSpaceParams, TrainingParams
from ptarl_core.networks.spec import CUSTOM_BACKBONE, NetworkSpec
from ptarl_core.preprocessing.plan import Plan
from ptarl_core.tables.schema import Column

Algorithm = Literal[
    "ptarl", "backbone", "linear", "cart", "cls", "id3", "c45", "lightgbm", "xgboost",
    "gradient_boosting", "random_forest", "bagging", "adaboost", "catboost",
]  # fmt: skip
ModelAlgorithm = Literal[Algorithm, "blend"]
"""A blend is made by a comparison, of its candidates."""
Recipe = Literal["default", "paper"]

R = TypeVar("R", bound=Record)

_RECIPE_BACKBONES = {"default": "tabm", "paper": "mlp"}
_NETWORK_SPACE: SearchSpace = {
    "learning_rate": Range(5e-4, 1.5e-2, log=True),
    "weight_decay": Range(1e-3, 0.5, log=True),
    "n_bins": [0, 16, 48, 128, 256],
    "n_blocks": Range(1, 4),
    "d_block": [64, 128, 192, 256],
    "dropout": Range(0.0, 0.35),
}
_LEARNED_SPACE: SearchSpace = {
    "projection_weight": Range(1e-3, 0.1, log=True),
    "diversity_weight": Range(1e-3, 0.1, log=True),
}


class CustomParams(Record):
    pass


@dataclass(frozen=True)
class Params:
    """A flat `params`, checked and sorted by who reads it."""

    training: TrainingParams
    pspace: PSpaceParams | None
    architecture: Record

    def flat(self) -> dict[str, Any]:
        groups = (self.architecture, self.training, self.pspace)
        return {name: value for group in groups if group for name, value in group}


class TrainConfig(ProblemConfig):
    algorithm: ModelAlgorithm = "ptarl"
    """`backbone` is phase 1 alone: the plain network. Only `ptarl` has coordinates."""
    recipe: Recipe | None = "default"
    """For networks. `default` is tuned for accuracy; `paper` follows Ye et al. 2024."""
    backbone: str | None = None
    """If left out: `tabm` in the default recipe, `mlp` in the paper's."""
    seed: int = Field(0, ge=0, lt=2**32)
    max_epochs: int | None = Field(None, ge=1, le=100_000)
    """The most epochs of each phase."""
    time_limit_s: float | None = Field(None, gt=0, le=30 * 86_400)
    """Seconds for the whole run, which then ends with the best model so far."""
    refit: bool = False
    """End by training one model on all labelled rows, for the epochs that validation chose. That
    is done unasked, unless folds learn every row between them, or a `split_column` is given."""
    prototype_examples: int = Field(0, ge=0, le=20)
    """Real training rows to store with each prototype. Only an admin key can read them."""
    params: dict[str, Any] = {}
    """Hyper-parameters that replace the recipe's."""

    @model_validator(mode="after")
    def _params_are_known(self) -> Self:
        self._check_params()
        return self

    def _check_params(self) -> None:
        if self.algorithm == "blend":
            raise ConfigError("A blend is made by a comparison, with `blend: true`.")
        if self.method:
            self._refuse_unknown(list(self.method.Params.model_fields), "")
            try:
                self.method.Params(**self.params)
            except ValidationError as error:
                raise ConfigError(explain(error, "params")) from None
        else:
            self.sort_params({})

    @property
    def method(self) -> Method | None:
        """None for a network."""
        return METHODS.get(self.algorithm)

    @property
    def search_space(self) -> SearchSpace:
        if self.method:
            return self.method.search_space
        known = self.sort_params({}).flat()
        is_learned = self.params.get("pspace") == "learned" or self.recipe == "paper"
        space = _NETWORK_SPACE | (_LEARNED_SPACE if is_learned else {})
        return {name: allowed for name, allowed in space.items() if name in known}

    @property
    def backbone_name(self) -> str:
        usual = _RECIPE_BACKBONES[self.recipe or "default"]
        return usual if self.backbone is None else self.backbone

    def sort_params(self, defaults: dict[str, Any]) -> Params:
        """`params` over `defaults`, of which those that do not apply are passed over."""
        architecture = architecture_params(self.backbone_name)
        groups: list[type[Record]] = [TrainingParams, architecture]
        if self.algorithm == "ptarl":
            groups.append(PSpaceParams)
        known = [name for group in groups for name in group.model_fields]
        self._refuse_unknown(known, f" on backbone {self.backbone_name}")
        given = defaults | self.params

        def pick(group: type[R]) -> R:
            return self._checked(group, {k: given[k] for k in group.model_fields if k in given})

        try:
            pspace = pick(PSpaceParams) if PSpaceParams in groups else None
            return Params(pick(TrainingParams), pspace, pick(architecture))
        except ValidationError as error:
            raise ConfigError(explain(error, "params")) from None

    def network(self, inputs: Inputs, n_outputs: int, *, phase: int) -> NetworkSpec:
        """Of a resolved config."""
        params = self.sort_params({})
        pspace = params.pspace if phase == 2 else None
        return NetworkSpec(self.backbone_name, params.architecture, inputs, n_outputs, pspace)

    def _checked(self, group: type[R], values: dict[str, Any]) -> R:
        return group(**values)

    def _refuse_unknown(self, known: list[str], where: str) -> None:
        if unknown := [name for name in self.params if name not in known]:
            raise ConfigError(
                f"params: {quote(unknown[0])} is no hyper-parameter of algorithm {self.algorithm}"
                f"{where}. {suggestion(unknown[0], known)}"
            )

    def warnings(self, plan: Plan) -> list[str]:
        given = {
            "recipe": self.recipe == "paper",
            "backbone": self.backbone,
            "max_epochs": self.max_epochs,
        }
        unused = [name for name, value in given.items() if value and self.method]
        idle = [f"`{name}` is for networks, and {self.algorithm} ignores it." for name in unused]
        return idle + self.problem_warnings(plan)

    def shortcoming(self) -> str | None:
        """What the problem asks for that this algorithm cannot do."""
        method = self.method
        if self.monotone and not (method and method.takes_monotone):
            able = [name for name, other in METHODS.items() if other.takes_monotone]
            return f"{self.algorithm} cannot guarantee `monotone`; {', '.join(able)} can"
        if self.loss and method and self.loss not in method.losses:
            able = [name for name, other in METHODS.items() if self.loss in other.losses]
            return f"{self.algorithm} has no {self.loss} loss; ptarl, {', '.join(able)} have"
        return None

    def check_plan(self, plan: Plan, columns: list[Column]) -> None:
        if self.method and not self.method.is_installed:
            raise ConfigError(
                f"Algorithm {self.algorithm} is an extra. Install it for the API and the workers "
                f"with: pip install 'ptarl[{self.method.optional_package}]'"
            )
        if self.method and not self.method.does_regression and not plan.target.classes:
            raise ConfigError(
                f"Algorithm {self.algorithm} splits by information gain, which needs classes, and "
                "the task is regression. Use `cart`."
            )
        self.check_problem(plan, columns)
        if shortcoming := self.shortcoming():
            raise ConfigError(f"Algorithm {shortcoming}.")


def architecture_params(backbone: str) -> type[Record]:
    if backbone == CUSTOM_BACKBONE:
        return CustomParams
    if backbone not in BACKBONES:
        raise ConfigError(
            f"backbone: {quote(backbone)} is unknown. {suggestion(backbone, BACKBONES)}"
        )
    return BACKBONES[backbone].Params
