"""Rows whose values have no names."""

from ptarl_core.model import Predictor


def names_by_position(predictor: Predictor, width: int) -> list[str]:
    """The model's features, with or without the optional ones; or the training table's inputs."""
    spec, features = predictor.spec, [column.name for column in predictor.features]
    unknown = (spec.target.name, spec.config.split_column)
    inputs = [column.name for column in spec.columns if column.name not in unknown]
    needed = [column.name for column in predictor.features if not column.optional]
    return next((names for names in (features, inputs, needed) if len(names) == width), features)
