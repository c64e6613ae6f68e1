"""A trained model of any algorithm: its file, its predictions and its export."""

from ptarl_core.model.answers import (
    Answer,
    Extras,
    RowSegment,
    answer_rows,
    as_table,
    check_extras,
    expected_of,
    rows_at_once,
    spell_labels,
    with_extras,
)
from ptarl_core.model.compatibility import Change, differences
from ptarl_core.model.export.standalone import to_onnx
from ptarl_core.model.file import Model, PrototypeCard
from ptarl_core.model.held_out import HeldOutPart
from ptarl_core.model.manifest import Figures, ModelCard, Scores
from ptarl_core.model.predictor import Predictions, Predictor

__all__ = [
    "Answer",
    "Change",
    "Extras",
    "Figures",
    "HeldOutPart",
    "Model",
    "ModelCard",
    "Predictions",
    "Predictor",
    "PrototypeCard",
    "RowSegment",
    "Scores",
    "answer_rows",
    "as_table",
    "check_extras",
    "differences",
    "expected_of",
    "rows_at_once",
    "spell_labels",
    "to_onnx",
    "with_extras",
]
