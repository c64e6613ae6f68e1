"""The one thing that every algorithm leaves behind."""

from typing import Any

from ptarl_core.base.tensor_file import Arrays
from ptarl_core.preprocessing.encoder import Encoded
from ptarl_core.tables.table import Floats


class Scorer:
    """A fitted function of encoded rows. Several threads may call it at once."""

    arrays: Arrays
    """All that the model file needs to make this again."""
    prototype_outputs: Floats | None = None
    """(K, n_outputs), if the model has a P-Space."""
    custom_module: Any = None
    """The user's own backbone, whose code no file holds."""

    def score(self, rows: Encoded) -> Floats:
        """Coordinates if there are prototypes; else `outputs`."""
        raise NotImplementedError

    def outputs(self, rows: Encoded) -> Floats:
        """Logits, or the standardised target."""
        scores, mixed = self.score(rows), self.prototype_outputs
        return scores if mixed is None else scores @ mixed / scores.sum(axis=1, keepdims=True)
