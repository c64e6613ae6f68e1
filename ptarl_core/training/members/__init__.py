"""The members that an ensemble may have."""

from ptarl_core.training.data import TrainingData
from ptarl_core.training.members.base import Member
from ptarl_core.training.members.boosted_trees import BoostedTrees
from ptarl_core.training.members.extra_trees import ExtraTrees
from ptarl_core.training.members.kernel import Kernel
from ptarl_core.training.members.lines import is_small
from ptarl_core.training.members.method import MethodMember
from ptarl_core.training.members.network import Network
from ptarl_core.training.members.splines import Splines
from ptarl_core.training.members.trend import Trend


def members_of(data: TrainingData) -> list[Member]:
    """The cheap ones first, so that a time limit cuts only the network short."""
    config = data.config
    if config.method:
        return [MethodMember(config.algorithm)]
    members: list[Member] = []
    if config.params["trees"]:
        members += [BoostedTrees(), *[ExtraTrees()] * ExtraTrees.suits(data)]
        members += [Splines()] * is_small(data) + [Kernel()] * Kernel.suits(data)
    if data.follows_trends:
        members += [Trend(), *[Trend(in_logs=True)] * Trend.suits_logs(data)]
    return [*members, Network()]
