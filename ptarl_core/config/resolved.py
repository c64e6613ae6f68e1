"""A config as a model keeps it. Bounds are for requests: a model outlives any change to them."""

from functools import cache
from typing import Annotated, Any

from pydantic import BeforeValidator, create_model

from ptarl_core.config.training import R, TrainConfig


class ResolvedConfig(TrainConfig):
    """With all that the recipe decided. Its types are checked, and nothing else."""

    seed: int = 0
    max_epochs: int | None = None
    time_limit_s: float | None = None
    prototype_examples: int = 0
    threshold: float | None = None
    quantile: float | None = None

    def _check_params(self) -> None:
        pass

    def _refuse_unknown(self, known: list[str], where: str) -> None:
        pass

    def _checked(self, group: type[R], values: dict[str, Any]) -> R:
        return _unbounded(group)(**values)


StoredConfig = Annotated[TrainConfig, BeforeValidator(ResolvedConfig.model_validate)]


@cache
def _unbounded(group: type[R]) -> type[R]:
    fields: dict[str, Any] = {k: (f.annotation, f.default) for k, f in group.model_fields.items()}
    return create_model(group.__name__, __base__=group, **fields)
