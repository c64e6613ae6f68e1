"""The one thing that every algorithm leaves behind."""

from typing import TYPE_CHECKING

from ptarl_core.base.tensor_file import Arrays
from ptarl_core.preprocessing.encoder import Encoded
from ptarl_core.tables.table import Floats

if TYPE_CHECKING:
    from torch import nn


class Scorer:
    """A fitted function of encoded rows. Several threads may call it at once."""

    prototype_outputs: Floats | None = None
    """(K, n_outputs), if the model has a P-Space."""
    custom_module: "nn.Module | None" = None
    """The user's own backbone, whose code no file holds."""

    def score(self, rows: Encoded) -> Floats:
        """Coordinates if there are prototypes; else logits, or the standardised target."""
        raise NotImplementedError

    def of_fold(self, fold: int, *, with_trees: bool = True) -> "Scorer":
        """The same with that fold alone answering, where there are several."""
        return self

    def tensors(self) -> Arrays:
        """All that the model file needs to make this again."""
        raise NotImplementedError
