"""Hyper-parameters of training. The defaults here are the `paper` recipe's."""

from typing import Annotated, Literal

from pydantic import Field

from ptarl_core.base.record import Record
from ptarl_core.preprocessing.scaling import Scaling

Distance = Literal["ot", "manhattan", "euclidean"]
Reduction = Literal["mean", "sum"]
Weight = Annotated[float, Field(ge=0, le=1000)]


class TrainingParams(Record):
    scaling: Scaling = "quantile"
    """How numbers are scaled: quantiles to a normal distribution, standard, or robust."""
    n_bins: int = Field(0, ge=0, le=512)
    """Bins of the piecewise-linear embedding of each number; 0 for none."""
    optimizer: Literal["adamw", "muon"] = "adamw"
    """`muon` trains the backbone's matrices with Muon, and all else with AdamW."""
    learning_rate: float = Field(1e-3, gt=0, le=10)
    weight_decay: float = Field(0.0, ge=0, le=10)
    batch_size: int = Field(256, ge=2, le=8192)
    """The most rows in a batch. An epoch's batches are of one size."""
    epoch_rows: int = Field(0, ge=0, le=10**9)
    """The most rows in an epoch; 0 for all. Several epochs then make one pass over the rows."""
    patience: int = Field(16, ge=1, le=100_000)
    """A phase ends after this many epochs with no better validation loss."""
    min_delta: float = Field(0.0, ge=0, lt=1)
    """The share by which the loss must fall to count as better for `patience`."""
    ema_decay: float = Field(0.0, ge=0, lt=1)
    """Decay per step of the moving average of the weights; 0 for none."""
    calibrate: bool = False
    """Fit a temperature, or for regression a line, on validation rows, and stop by the result."""
    huber_delta: float = Field(0.0, ge=0, le=100)
    """In phase 1, errors beyond so many standard deviations count linearly; 0 for none."""
    n_folds: int = Field(1, ge=1, le=10)
    """Networks to average, each of which holds other rows out. If 1 is asked for, it learns from
    `train` alone. Under a split by time, each learns from all rows."""
    trees: bool = False
    """Let trees, splines and a kernel answer beside the networks, if held-out rows show a gain."""
    bfloat16: bool = False
    """Train the backbone in 16 bits, on a GPU or a CPU that has instructions for them."""


class PSpaceParams(Record):
    pspace: Literal["segments", "learned"] = "learned"
    """`segments`: prototypes are groups of rows, and coordinates account for phase 1's answer.
    `learned`: all is trained together, as in the paper."""
    n_prototypes: int | None = Field(None, ge=2, le=1024)
    """K. The paper's is ceil(log2(number of features)), at least 2. Segments choose theirs."""
    prototype_init: Literal["kmeans", "random"] = "kmeans"
    distance: Distance = "ot"
    """The projection loss: optimal transport (Eq. 4), or a distance from z to its projection."""
    task_weight: Weight = 1.0
    projection_weight: Weight = 0.25
    diversity_weight: Weight = 0.25
    orthogonality_weight: Weight = 0.25
    diversity_reduction: Reduction = "mean"
    """Eq. 6 averaged over the positive pairs, or summed as printed."""
    d_estimator: int = Field(64, ge=2, le=2048)
    """The width of the estimator of coordinates."""
    warm_start: bool = False
    """Start phase 2 from phase 1's weights and answers, with orthogonal prototypes."""
    phase2_learning_rate_ratio: float = Field(1.0, gt=0, le=100)
    """Phase 2's learning rate, over `learning_rate`."""
