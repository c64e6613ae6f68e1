"""Several networks, and perhaps trees, that stand in for one backbone.

Its z is the first network's z, and then the weighted answers of all. The head reads only those.
"""

from typing import Literal

import numpy as np

from ptarl_core.base.record import Record
from ptarl_core.base.tensor_file import Arrays

TreeKind = Literal["boosted_trees", "extra_trees"]

SHARES = "backbone.shares"
"""Each fold's part in the answer."""
BLEND = "backbone.blend"
"""The networks' weight, and then that of each kind of trees."""


class Ensemble(Record):
    n_folds: int
    trees: list[TreeKind]
    """Each fold has a network, and trees of these kinds."""


def only_fold(arrays: Arrays, fold: int) -> Arrays:
    """The same network, in which that fold alone answers."""
    return arrays | {SHARES: np.eye(len(arrays[SHARES]), dtype=np.float32)[fold]}


def without_trees(arrays: Arrays) -> Arrays:
    return arrays | {BLEND: np.eye(len(arrays[BLEND]), dtype=np.float32)[0] * arrays[BLEND].sum()}
