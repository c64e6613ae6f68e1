"""DataFrames and arrays as tables. Their cells go by the same rules as a file's."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
from scipy.sparse import issparse

from ptarl_core.errors import RowsError, TableError, listing, quote
from ptarl_core.tables.cells.conversion import build_values
from ptarl_core.tables.cells.infinities import beyond
from ptarl_core.tables.cells.text import as_text
from ptarl_core.tables.files.names import match_names, unique_names
from ptarl_core.tables.files.typed import declared_by, is_text, text_array
from ptarl_core.tables.profiling.far_values import Extremes, shared_by, spelled, told
from ptarl_core.tables.profiling.identifiers import Place, is_named_as_code, numbers_identify
from ptarl_core.tables.profiling.profiler import profile_columns
from ptarl_core.tables.raw_cells import RawCells, raw_of_texts, read_raw
from ptarl_core.tables.row_spec import RowSpec
from ptarl_core.tables.rows import table_of
from ptarl_core.tables.schema import READING_VERSION, CellOptions, Column, ColumnType, Declared
from ptarl_core.tables.table import Categories, Floats, Table, Values

Frame = dict[str, pa.Array]


def has_names(data: Any) -> bool:
    return _names(data) is not None


def _names(data: Any) -> list[str] | None:
    names = data.column_names if isinstance(data, pa.Table) else getattr(data, "columns", None)
    return list(names) if names is not None and all(isinstance(x, str) for x in names) else None


def as_frame(data: Any) -> Frame:
    """From a pandas, Polars or Arrow table, or anything that is a 2-D array."""
    if issparse(data):
        raise TableError("Sparse input is not supported. Pass `X.toarray()`.")
    if hasattr(data, "iloc") and data.ndim == 2:
        series = [data.iloc[:, position] for position in range(data.shape[1])]
    elif hasattr(data, "__arrow_c_stream__") and has_names(data):
        # What Polars streams has views of text, which many of Arrow's functions do not take.
        series = (data.to_arrow() if hasattr(data, "to_arrow") else pa.table(data)).columns
    else:
        array = np.asarray(data, dtype=None if hasattr(data, "__array__") else object)
        if array.ndim != 2:
            raise TableError(
                f"X must have two dimensions, rows and columns, not {array.ndim}. Reshape your "
                "data: one row is `[row]`."
            )
        series = list(array.T)
    if not series:
        raise TableError(
            f"X has 0 feature(s) (shape=({len(data)}, 0)) while a minimum of 1 is required."
        )
    if not len(series[0]):
        raise TableError("X has no rows.")
    written = _names(data) or [""] * len(series)
    return dict(zip(unique_names(written, []), map(as_array, series), strict=True))


def as_array(series: Any) -> pa.Array:
    if getattr(getattr(series, "dtype", None), "kind", None) == "c":
        raise TableError("Complex data not supported. Give each part a column of its own.")
    if hasattr(series, "to_arrow"):  # Polars, which Arrow would go through cell by cell
        series = pa.chunked_array([series.to_arrow()])
    try:
        array = (
            series if isinstance(series, pa.ChunkedArray) else pa.array(series, from_pandas=True)
        )
    except (pa.ArrowException, OverflowError):  # of mixed types
        array = pa.array([as_text(cell) for cell in series], pa.string())
    return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array


def table_from_frame(frame: Frame, types: dict[str, ColumnType], *, named: bool) -> Table:
    """Floats are numeric with no more ado, and so are the integers of an array with no names."""
    labelled = [name for name, array in frame.items() if pa.types.is_dictionary(array.type)]
    types = {**dict.fromkeys(labelled, "categorical"), **types}
    columns: dict[str, Column] = {}
    values: dict[str, Values] = {}
    texts, numbers = {}, {}
    for name, array in frame.items():
        is_plain = pa.types.is_floating(array.type) or (
            pa.types.is_integer(array.type) and not named
        )
        if is_plain and types.get(name, "numeric") == "numeric":
            numbers[name] = _floats(array)
        if name not in numbers or (name not in types and _may_be_ids(name, numbers[name])):
            texts[name] = text_array(name, array)
    warnings: list[str] = []
    for column in _numeric_columns({k: v for k, v in numbers.items() if k not in texts}, warnings):
        columns[column.name] = column
        values |= read_raw({column.name: RawCells(None, numbers[column.name])}, [column], [column])
    if texts:
        places: dict[str, Place] = dict.fromkeys(texts, "other")
        batches = [pa.table(texts)]
        declared: dict[str, Declared] = {
            n: "text" for n in texts if named and is_text(frame[n].type)
        }
        given = CellOptions.model_construct(column_types=types)
        profiles, _, more = profile_columns(
            batches, places, given, delimiter=None, declared=declared
        )
        warnings += more
        columns |= {profile.name: profile.rules() for profile in profiles}
        values |= build_values(batches, [columns[name] for name in texts])
    n_rows = len(next(iter(frame.values())))
    return Table([columns[name] for name in frame], values, n_rows, warnings)


def _may_be_ids(name: str, values: Floats) -> bool:
    """A gap in its column makes a float of an id."""
    is_named = numbers_identify(name, "other", len(values), len(values), counts_rows=False)
    return is_named and not (values[np.isfinite(values)] % 1).any()


def _numeric_columns(numbers: dict[str, Floats], warnings: list[str]) -> Iterator[Column]:
    extremes = {name: Extremes() for name in numbers}
    for name, values in numbers.items():
        extremes[name].add(np.where(np.isinf(values), np.nan, values))
    shared = shared_by(extremes.values())
    for name, values in numbers.items():
        finite = values[np.isfinite(values)]
        far = [] if is_named_as_code(name) else extremes[name].markers(finite, shared)
        warnings += [f"Column {quote(name)} {told(far, extremes[name])}"] if far else []
        ends = extremes[name].ends(far) if len(finite) else (0, 0)
        yield Column(
            name=name,
            type="numeric",
            missing_values=list(map(spelled, far)),
            binary=ends == (0, 1) and not (finite % 1).any(),
            infinities=beyond(*ends) if np.isinf(values).any() else None,
            reading_version=READING_VERSION,
        )


def rows_from_frame(
    data: Any, inputs: list[Column], features: list[Column], model_name: str
) -> Table:
    """By name where `data` has names; else by position among `inputs`."""
    frame, spec = as_frame(data), RowSpec(inputs, features)
    if not has_names(data):
        names = spec.names_by_position(len(frame))
        if len(frame) != len(names):
            raise RowsError(
                f"X has {len(frame)} features, but {model_name} is expecting {len(inputs)} "
                "features as input."
            )
        frame = dict(zip(names, frame.values(), strict=True))
    spec = spec.of_rows_with(frame)
    keys = match_names([column.name for column in inputs], frame)
    if absent := [column.name for column in spec.features if column.name not in keys]:
        raise RowsError(f"X lacks the feature {listing(absent)}.")
    raw_cells = {c.name: _raw_of_array(frame[keys[c.name]], c) for c in spec.features}
    return table_of(raw_cells, len(next(iter(frame.values()))), spec, CellOptions(), [])


def _raw_of_array(array: pa.Array, column: Column) -> RawCells:
    is_number = pa.types.is_floating(array.type) or pa.types.is_integer(array.type)
    if is_number and column.type == "numeric":
        return RawCells(None, _floats(array))
    texts = text_array(column.name, array, column.takes_raw(None, declared_by(array.type)))
    return raw_of_texts(texts, column, is_typed=not is_text(array.type))


def _floats(array: pa.Array) -> Floats:
    return np.asarray(array.cast(pa.float64(), safe=False))


def as_floats(array: pa.Array) -> Floats:
    """Of a target or of weights, where an infinity is no value."""
    values = _floats(array)
    return np.where(np.isinf(values), np.nan, values)


def as_categories(array: pa.Array) -> Categories:
    """Labels exactly as they are: none is trimmed, or taken for a missing marker."""
    encoded = array.cast(pa.string()).dictionary_encode()
    return Categories(encoded.indices.fill_null(-1).to_numpy(), encoded.dictionary.to_pylist())
