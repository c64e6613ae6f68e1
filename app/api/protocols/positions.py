"""Rows whose values have no names."""

from ptarl_core.model import Predictor


def names_by_position(predictor: Predictor, width: int) -> list[str]:
    """The model's features; or the training table's inputs, if the rows are as wide as those."""
    spec = predictor.spec
    unknown = (spec.target.name, spec.config.split_column)
    inputs = [column.name for column in spec.columns if column.name not in unknown]
    return inputs if width == len(inputs) else [column.name for column in predictor.features]
