"""Explanations, prototypes, groups and leaderboards as data frames."""

import json
from collections.abc import Iterator, Mapping
from importlib import import_module
from importlib.util import find_spec
from typing import Any, Literal

Library = Literal["pandas", "polars"]

_LISTS = ("explanations", "groups", "items")
_OF_AN_EXPLANATION = ("prediction", "threshold", "reasons_baseline", "explained_class", "baseline")
_INTERVALS = ("interval", "intervals")


def to_frame(result: Any, library: Library | None = None) -> Any:
    """Takes what the client or an estimator gives. `library` is pandas, if that is installed.

    Explanations have a line for each row and column, and an evaluation one for each group.
    """
    if library not in (None, "pandas", "polars"):
        raise ValueError(f'`library` is "pandas" or "polars", not {library!r}.')
    if isinstance(items := _as_dict(result), Mapping):
        items = next((items[name] for name in _LISTS if items.get(name) is not None), None)
    if not isinstance(items, list):
        raise TypeError(
            "A frame is made of explanations, prototypes, a leaderboard, an evaluation with `by`, "
            f"or a list of records, and this {type(result).__name__} is none of them."
        )
    if (items := list(map(_as_dict, items))) and "reasons_baseline" in items[0]:
        items = [line for row, item in enumerate(items) for line in _explanation_lines(row, item)]
    table = as_arrow([dict(_flat("", item)) for item in items])
    # A field that is null in some records may have parts in the others.
    outer = {name[:k] for name in table.column_names for k, x in enumerate(name) if x == "_"}
    empty = [x for x in outer & {*table.column_names} if table[x].null_count == len(table)]
    library = library or ("pandas" if find_spec("pandas") else "polars")
    return in_library(table.drop_columns(empty), library)


def as_arrow(rows: list[dict[str, Any]]) -> Any:
    """A column that mixes kinds, such as numbers and words, is text."""
    import pyarrow as pa

    columns = {}
    for name in dict.fromkeys(name for row in rows for name in row):
        cells = [row.get(name) for row in rows]
        kinds = {float if type(cell) is int else type(cell) for cell in cells if cell is not None}
        columns[name] = list(map(cell_text, cells)) if len(kinds) > 1 else cells
    return pa.table(columns)


def in_library(table: Any, library: Library) -> Any:
    return import_module(library).from_arrow(table) if library == "polars" else table.to_pandas()


def cell_text(cell: Any) -> str | None:
    if isinstance(cell, bool | list | dict):
        return json.dumps(cell, ensure_ascii=False, default=str)
    return None if cell is None else str(cell)


def _as_dict(record: Any) -> Any:
    return record.model_dump(mode="json") if hasattr(record, "model_dump") else record


def _explanation_lines(row: int, found: dict[str, Any]) -> Iterator[dict[str, Any]]:
    reasons = {reason["column"]: reason["attribution"] for reason in found["reasons"]}
    for part in found["features"]:
        yield {
            "row": row,
            "column": part["name"],
            "value": cell_text(part["value"]),
            "attribution": part["attribution"],
            "reason_attribution": reasons.get(part["name"]),
            **{name: found[name] for name in _OF_AN_EXPLANATION},
            "keep": found["keep"] or {},
        }


def _flat(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    """`outcome.mean` is `outcome_mean`, and an interval has a `low` and a `high`."""
    if isinstance(value, Mapping):
        for key, inner in value.items():
            yield from _flat(f"{name}_{key}" if name else str(key), inner)
    elif not isinstance(value, list):
        yield name, value
    elif len(value) == 2 and any(word in _INTERVALS for word in name.split("_")):
        yield from zip((f"{name}_low", f"{name}_high"), value, strict=True)
    elif name != "vector" and all(isinstance(item, int | float) for item in value):
        yield from ((f"{name}_{k}", item) for k, item in enumerate(value))
