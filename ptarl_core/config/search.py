"""What a user may ask of a search, and what its trials tell."""

from typing import Any

from pydantic import Field

from ptarl_core.base.callback import Callback
from ptarl_core.base.ranking import Metric
from ptarl_core.base.record import Record
from ptarl_core.base.search_space import SearchSpace
from ptarl_core.config.training import TrainConfig
from ptarl_core.errors import ConfigError

MOST_TRIALS = 1000


class SearchConfig(Record):
    n_trials: int | None = Field(None, ge=1, le=MOST_TRIALS)
    """If left out: 20, or with `time_limit_s` as many as fit, up to 1,000."""
    metric: Metric | None = None
    """If left out, `log_loss`, `rmse`, or the metric of `loss`."""


class Trial(Record):
    number: int
    params: dict[str, Any]
    """What the search chose. Trial 0 chooses nothing: it has the defaults."""
    validation_score: float | None
    seconds: float
    error: str | None


class SearchCallback(Callback):
    def trial_ended(self, trials: list[Trial]) -> None:
        """Called before that trial's `epoch_ended` and checkpoint."""


def open_space(config: TrainConfig) -> SearchSpace:
    """What the user's own `params` leave to search."""
    space = {name: r for name, r in config.search_space.items() if name not in config.params}
    if not space:
        raise ConfigError(
            f"`params` fixes all that a search would vary ({', '.join(config.search_space)}). "
            "Leave some out."
        )
    return space
