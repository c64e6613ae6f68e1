"""The JSON half of a model file."""

from typing import Literal

from ptarl_core.base.record import Record
from ptarl_core.config.resolved import StoredConfig
from ptarl_core.config.training import Algorithm
from ptarl_core.model.profile import Profile
from ptarl_core.model.reference import Reference
from ptarl_core.networks.backbones.embedding import Inputs
from ptarl_core.networks.segments import Segment
from ptarl_core.preprocessing.encoder import CategoryFeature, NumberFeature
from ptarl_core.preprocessing.plan import IgnoredColumn
from ptarl_core.preprocessing.target import Label, Target, Task
from ptarl_core.tables.schema import Column

StopReason = Literal["patience", "max_epochs", "time_limit"]


class Scores(Record):
    validation: dict[str, float | None]
    test: dict[str, float | None] | None
    """Null if the split has no test rows."""


class PhaseSummary(Record):
    phase: int
    refit: bool
    n_epochs: int
    best_epoch: int
    """The epoch whose weights were kept. 0 is phase 2's warm start."""
    stopped_by: StopReason


class TrainingSummary(Record):
    device: str
    seconds: float
    n_rows: dict[str, int]
    """The rows of `train`, `validation` and `test`."""
    phases: list[PhaseSummary]


class Importance(Record):
    name: str
    importance: float
    """The rise in validation log-loss or RMSE when this column is shuffled."""


class ModelCard(Record):
    """What there is to tell about a model."""

    algorithm: Algorithm
    task: Task
    target: str
    classes: list[Label] | None
    threshold: float | None
    """With `tune_threshold`: the probability from which the second class is predicted."""
    features: list[Column]
    """The columns that a row to predict must have."""
    ignored_columns: list[IgnoredColumn]
    n_prototypes: int | None
    metrics: Scores
    phase1_metrics: Scores | None
    """The scores of phase 1: the same backbone with no PTaRL."""
    metrics_of: Literal["this_model", "model_before_refit"]
    """A refitted model has seen every row, so its scores are those of the model before it."""
    feature_importance: list[Importance] | None = None
    """Permutation importance, the largest first. Null if the time limit left no room for it."""
    config: StoredConfig
    """The request, with all that the recipe decided filled in."""
    training: TrainingSummary
    warnings: list[str]


class Intervals(Record):
    """What split-conformal intervals need from the validation rows."""

    scales: list[float]
    """The usual error near each prototype. A row's is their mix by its coordinates."""
    scores: list[float]
    """Errors over their usual error, in rising order."""


class MeanCoordinates(Record):
    label: Label
    """A class, or a range of the target."""
    n_rows: int
    coordinates: list[float]


class RepresentationMap(Record):
    """t-SNE of a sample of held-out rows."""

    targets: list[Label]
    before: list[tuple[float, float]]
    """Of phase 1's representations."""
    after: list[tuple[float, float]]
    """Of the same rows in P-Space."""


class Figures(Record):
    mean_coordinates: list[MeanCoordinates]
    """The paper's Figure 4, on validation rows."""
    prototype_cosines: list[list[float]]
    """The paper's Figure 5: the absolute cosine of each pair of prototypes."""
    map: RepresentationMap | None
    """The paper's Figures 1 and 3. Null with too few held-out rows."""


class Spec(Record):
    """What it takes, with the tensors, to predict."""

    config: StoredConfig
    target: Target
    columns: list[Column]
    """Every column of the training table, in its order."""
    numbers: list[NumberFeature]
    categories: list[CategoryFeature]
    inputs: Inputs | None
    """Of a network."""
    target_mean: float = 0.0
    target_scale: float = 1.0
    target_bounds: tuple[float, float] | None = None
    """The training targets' range, to which a network is held unless its P-Space is learned."""
    threshold: float | None = None
    intervals: Intervals | None = None
    shares: list[float] | None = None
    """Each prototype's mean coordinate over training rows."""
    segments: list[Segment] | None = None
    """The first prototypes, after which come the extremes. Null for a learned P-Space."""
    prototype_names: list[str] | None = None


class Manifest(Record):
    spec: Spec
    card: ModelCard
    figures: Figures | None
    profiles: list[Profile] | None = None
    reference: Reference | None = None
