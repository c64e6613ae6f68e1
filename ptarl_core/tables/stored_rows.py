"""A stored dataset's rows, read for a model a batch at a time."""

from collections.abc import Iterator
from typing import IO

from ptarl_core.tables.files.source import reopen
from ptarl_core.tables.rows import Expected, ParsedRows, build_rows, match_fields
from ptarl_core.tables.schema import Column, TableInfo


def stored_batches(file: IO[bytes], info: TableInfo, expected: Expected) -> Iterator[ParsedRows]:
    fields, warnings = match_stored(info, expected)
    uploaded = {column.name: column for column in info.columns}
    rules = [_rules(column, uploaded.get(fields[column.name])) for column in expected.features]
    n_before = 0
    with reopen(file, info.reading) as source:
        for batch in source.batches(fields.values()):
            cells = {name: batch[field].combine_chunks() for name, field in fields.items()}
            yield build_rows(cells, rules, expected, warnings, n_before)
            n_before += len(batch)


def match_stored(info: TableInfo, expected: Expected) -> tuple[dict[str, str], list[str]]:
    """The dataset's field for each column that is wanted, and warnings."""
    warnings = list(info.warnings)  # what the upload let pass, these rows do too
    names = [column.name for column in info.columns]
    has_names = info.reading.has_header or any(c.name in names for c in expected.features)
    return match_fields(names, has_names, expected, warnings), warnings


def _rules(column: Column, uploaded: Column | None) -> Column:
    """The model's, but for what the upload settled by looking at the whole file."""
    if uploaded is None or uploaded.type != column.type:
        return column
    return column.model_copy(
        update={
            "decimal": uploaded.decimal,
            "date_order": uploaded.date_order or column.date_order,
            "missing_values": [*column.missing_values, *uploaded.missing_values]
            if column.type != "categorical"
            else column.missing_values,
        }
    )
