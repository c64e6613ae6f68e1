"""What a user may ask for, and what fills in the rest."""

from ptarl_core.config.comparison import CompareConfig
from ptarl_core.config.resolved import ResolvedConfig
from ptarl_core.config.search import SearchCallback, SearchConfig, Trial, open_space
from ptarl_core.config.sizing import check_size, least_memory
from ptarl_core.config.training import Algorithm, ModelAlgorithm, TrainConfig
from ptarl_core.networks.spec import CUSTOM_BACKBONE

__all__ = [
    "CUSTOM_BACKBONE",
    "Algorithm",
    "CompareConfig",
    "ModelAlgorithm",
    "ResolvedConfig",
    "SearchCallback",
    "SearchConfig",
    "TrainConfig",
    "Trial",
    "check_size",
    "least_memory",
    "open_space",
]
