"""Data frames to Parquet, and answers to data frames. Imported only once there is a frame."""

import json
import numbers
from collections.abc import Sequence
from contextlib import suppress
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet as pq

from ptarl_client.bodies import plain
from ptarl_client.errors import ClientError
from ptarl_client.replies import Predictions


def write_parquet(frame: Any, file: IO[bytes]) -> None:
    if getattr(frame, "ndim", 2) != 2:
        raise TypeError("A Series is not a table. Take rows with `frame.iloc[[0]]`.")
    if hasattr(frame, "iloc"):
        columns = _columns(frame)
        table = pa.table([_array(values) for _, values in columns], [name for name, _ in columns])
    else:
        table = pa.table(frame)
    if not len(table):
        raise ClientError("invalid_rows", "The frame has no rows or no columns. Send at least one.")
    pq.write_table(table, file)


def categorical_columns(frame: Any) -> set[str]:
    return {name for name, values in _columns(frame) if values.dtype.name == "category"}


def _columns(frame: Any) -> list[tuple[str, Any]]:
    """An index is a column only if it has a name, as one made by `set_index` has."""
    columns = [(_name(name), values) for name, values in frame.items()]
    taken = {name for name, _ in columns}
    return [
        (_name(name), frame.index.get_level_values(level).to_series())
        for level, name in enumerate(frame.index.names)
        if name is not None and _name(name) not in taken
    ] + columns


def _name(name: Any) -> str:
    return "_".join(filter(None, map(str, name))) if isinstance(name, tuple) else str(name)


def _array(values: Any) -> pa.Array:
    import pandas as pd

    if isinstance(values.dtype, pd.CategoricalDtype):
        codes = values.cat.codes.to_numpy()
        return _array(values.cat.categories.to_series()).take(pa.array(codes, mask=codes < 0))
    if isinstance(values.dtype, pd.SparseDtype):
        values = values.sparse.to_dense()
    if isinstance(values.dtype, pd.PeriodDtype):
        values = values.dt.to_timestamp()
    if values.dtype != object or _are_alike(values.dropna()):
        with suppress(pa.ArrowException, OverflowError, TypeError):
            array = pa.array(values, from_pandas=True)
            if values.dtype == object and pa.types.is_floating(array.type):
                return pa.array(plain(list(values)), pa.float64())
            if not (pa.types.is_nested(array.type) or isinstance(array.type, pa.BaseExtensionType)):
                return array
    cells = zip(values, values.isna(), strict=True)
    return pa.array([None if is_missing else _text(cell) for cell, is_missing in cells], "string")


def _are_alike(cells: Any) -> bool:
    """Arrow would make the others fit the first: a time would lose its hour among dates."""
    kinds = set(map(type, cells))
    return len(kinds) < 2 or all(issubclass(k, numbers.Real) and k is not bool for k in kinds)


def _text(cell: Any) -> str:
    if isinstance(cell, bool | list | dict):
        return json.dumps(cell, ensure_ascii=False, default=str)
    return str(cell)


def answers_frame(reply: Predictions, frame: Any, keep: Sequence[str]) -> Any:
    """With the columns of predict's CSV. Those that are kept come from `frame`, in their types."""
    import pandas as pd

    answers: list[Any] = reply["predictions"]
    columns = {"prediction": [answer["prediction"] for answer in answers]}
    for field, prefix in [
        ("probabilities", "probability"),
        ("interval", "interval"),
        ("segment", "segment"),
        ("coordinates", "coordinate"),
    ]:
        first = (answers[0].get(field) if answers else None) or {}
        for key in first if isinstance(first, dict) else range(len(first)):
            columns[f"{prefix}_{key}"] = [answer[field][key] for answer in answers]
    if answers and "expected_value" in answers[0]:
        columns["expected_value"] = [answer["expected_value"] for answer in answers]
    result = pd.DataFrame(columns, index=frame.index)
    sent = dict(_columns(frame)) if keep else {}
    for position, name in enumerate(keep):
        cells = sent[name].array if name in sent else [answer["keep"][name] for answer in answers]
        while name in result:
            name = f"keep_{name}"
        result.insert(position, name, cells)
    result.attrs["model_id"] = reply["model_id"]
    return result
