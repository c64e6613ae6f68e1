"""The JSON half of a model file."""

from typing import Literal

from ptarl_core.base.record import Record
from ptarl_core.config.resolved import StoredConfig
from ptarl_core.config.training import ModelAlgorithm
from ptarl_core.model.ensemble import Ensemble
from ptarl_core.model.links import Link
from ptarl_core.model.profile import Profile
from ptarl_core.model.reference import Reference
from ptarl_core.networks.backbones.embedding import Inputs
from ptarl_core.networks.segments import Segment
from ptarl_core.preprocessing.features import CategoryFeature, NumberFeature
from ptarl_core.preprocessing.plan import IgnoredColumn
from ptarl_core.preprocessing.splits import DataSplit
from ptarl_core.preprocessing.target import Label, Target, Task
from ptarl_core.tables.schema import Column

StopReason = Literal["patience", "max_epochs", "time_limit"]


class Scores(Record):
    validation: dict[str, float | None]
    test: dict[str, float | None] | None
    """The cautious scores: of rows as new as the next may be. Null if there are no test rows."""
    test_known: dict[str, float | None] | None = None
    """Where `test` is of later rows or new entities: the scores of rows like the training rows."""
    n_test_rows: int | None = None
    test_intervals: dict[str, tuple[float, float]] | None = None
    """Each holds 95% of the scores over test rows, or whole entities or periods, drawn with
    replacement."""
    test_baseline: dict[str, float | None] | None = None
    """The scores of giving every row the training rows' mean, or their commonest class."""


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
    n_learned_rows: int | None = None
    """The rows that the served model has learned from."""


class Importance(Record):
    name: str
    importance: float
    """The rise in validation log-loss or RMSE when this column is shuffled."""


class ModelCard(Record):
    """What there is to tell about a model."""

    algorithm: ModelAlgorithm
    task: Task
    target: str
    classes: list[Label] | None
    threshold: float | None
    """The probability from which `positive_class` is predicted. Null for the likeliest class."""
    positive_class: Label | None = None
    """Of two classes."""
    link: Link = "identity"
    """The function of a predicted number that the prototypes' outputs add up to."""
    blend: dict[str, float] | None = None
    """Each part's share in the answer, where trees or other models answer too."""
    features: list[Column]
    """The columns that a row to predict must have, unless they are `optional`."""
    ignored_columns: list[IgnoredColumn]
    n_prototypes: int | None
    split: DataSplit | None = None
    """Null for a model of a release that did not record it."""
    metrics: Scores
    phase1_metrics: Scores | None
    """The scores of phase 1: the same backbone with no PTaRL."""
    metrics_of: Literal["this_model", "model_before_refit", "held_out_folds"]
    """A model that has learned a row is not scored on it: its part that did not is, or the model
    before its refit."""
    metrics_note: str | None = None
    """The same in words."""
    feature_importance: list[Importance] | None = None
    """Permutation importance, the largest first. Null if the time limit left no room for it."""
    config: StoredConfig
    """The request, with all that the recipe decided filled in."""
    training: TrainingSummary
    warnings: list[str]


class ByInput(Record):
    """A factor on the usual error, by one encoded input: a row's time, or its entity's code."""

    is_number: bool
    index: int
    inputs: list[float]
    factors: list[float]


class Intervals(Record):
    """What split-conformal intervals need from the validation rows."""

    scales: list[float]
    """The usual error near each prototype. A row's is their mix by its coordinates."""
    scores: list[float]
    """Errors over their usual error, in rising order."""
    by_prediction: tuple[list[float], list[float]]
    """Rising predictions, and a factor on the usual error at each."""
    in_logs: bool = False
    """Whether predictions and errors are those of the link."""
    is_never_negative: bool = False
    by_input: ByInput | None = None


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
    prototypes: list[int] | None = None
    """Each row's segment. Null in a model that was stored without."""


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
    ensemble: Ensemble
    target_mean: float = 0.0
    target_scale: float = 1.0
    target_bounds: tuple[float, float] | None = None
    """The training targets' range, to which a network is held unless its P-Space is learned.
    Of the other algorithms, only a count has any."""
    has_exact_bounds: bool = False
    """Whether they are two rows' own targets, and not round numbers near those."""
    link: Link = "identity"
    """The mean, scale and bounds are of this function of the target."""
    threshold: float | None = None
    positive: int = 1
    """The class whose probability meets the threshold."""
    intervals: Intervals | None = None
    shares: list[float] | None = None
    """Each prototype's mean coordinate over training rows."""
    segments: list[Segment] | None = None
    """The first prototypes, after which come the extremes. Null for a learned P-Space."""
    vocabularies: list[list[str]] = []
    """The terms of each text model."""
    members: list["Spec"] = []
    """Of a blend, whose members are whole models."""

    @property
    def label_column(self) -> Column:
        """How to read true values of the target: as numbers, or else as classes."""
        column = next(column for column in self.columns if column.name == self.target.name)
        is_numeric = column.type == "numeric"
        return column if is_numeric else column.model_copy(update={"type": "categorical"})


class Manifest(Record):
    spec: Spec
    card: ModelCard
    figures: Figures | None
    profiles: list[Profile] | None = None
    reference: Reference | None = None
