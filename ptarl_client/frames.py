"""Data frames to Parquet, and answers to data frames. Imported only once there is a frame."""

import numbers
import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet as pq

from ptarl_client.bodies import is_polars, plain
from ptarl_client.errors import ClientError
from ptarl_client.replies import Predictions
from ptarl_client.results import as_arrow, cell_text, in_library

_TYPES = {"index": "int64", "attribution": "float64"}


def write_parquet(frame: Any, file: IO[bytes]) -> None:
    if getattr(frame, "ndim", 2) != 2:
        raise TypeError("A Series is not a table. Take rows with `frame.iloc[[0]]`.")
    if hasattr(frame, "iloc"):
        columns = _columns(frame)
        table = pa.table([_array(values) for _, values in columns], [name for name, _ in columns])
    else:
        table = frame.to_arrow() if is_polars(frame) else pa.table(frame)  # with no views of text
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
    return pa.array(
        [None if is_missing else cell_text(cell) for cell, is_missing in cells], "string"
    )


def _are_alike(cells: Any) -> bool:
    """Arrow would make the others fit the first: a time would lose its hour among dates."""
    kinds = set(map(type, cells))
    return len(kinds) < 2 or all(issubclass(k, numbers.Real) and k is not bool for k in kinds)


def answers_frame(reply: Predictions, frame: Any, n_reasons: int) -> Any:
    """With the columns of predict's CSV. Those that are kept come from `frame`, in their types."""
    answers: list[Any] = reply["predictions"]
    table = as_arrow([_answer_cells(answer, n_reasons) for answer in answers])
    for k, field in enumerate(table.schema):
        if field.type == pa.null():  # as where a row has it
            kind = _TYPES.get(field.name.rpartition("_")[2], "string")
            table = table.set_column(k, field.name, table[k].cast(kind))
    if is_polars(frame):
        result, sent = in_library(table, "polars"), frame.to_dict()
    else:
        result = table.to_pandas().set_axis(frame.index)
        result.attrs["model_id"] = reply["model_id"]
        sent = {name: cells.array for name, cells in _columns(frame)}
    for position, name in enumerate(answers[0].get("keep") or ()):
        cells = sent[name] if name in sent else [answer["keep"][name] for answer in answers]
        while name in result:
            name = f"keep_{name}"
        if is_polars(frame):
            result.insert_column(position, sys.modules["polars"].Series(name, cells))
        else:
            result.insert(position, name, cells)
    return result


def _answer_cells(answer: dict[str, Any], n_reasons: int) -> dict[str, Any]:
    segment = dict(answer.get("segment") or {})
    leans_to = segment.pop("leans_to", None) or dict.fromkeys(segment)
    cells = {"prediction": answer["prediction"]}
    for prefix, parts in [
        ("probability", answer["probabilities"]),
        ("interval", answer.get("interval")),
        ("segment", segment),
        ("coordinate", dict(enumerate(answer["coordinates"] or ()))),
        ("expected", {"value": answer["expected_value"]} if "expected_value" in answer else {}),
        ("leans_to", leans_to),
    ]:
        cells |= {f"{prefix}_{key}": cell for key, cell in (parts or {}).items()}
    if "threshold" in answer:
        cells["threshold"] = answer["threshold"]
    reasons: Iterator[dict[str, Any]] = iter(answer.get("reasons", ()))
    for k in range(1, n_reasons + 1):
        reason = next(reasons, {})
        cells[f"reason_{k}"] = reason.get("column")
        cells[f"reason_{k}_value"] = cell_text(reason.get("value"))
        cells[f"reason_{k}_attribution"] = reason.get("attribution")
    return cells
