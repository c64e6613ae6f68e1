"""Profiles the columns of a stream of batches."""

from collections.abc import Iterable

import pyarrow as pa

from ptarl_core.tables.options import ReadOptions
from ptarl_core.tables.polling import poll
from ptarl_core.tables.profiling.column_types import ColumnTyper
from ptarl_core.tables.profiling.conventions import Conventions
from ptarl_core.tables.profiling.evidence import Evidence
from ptarl_core.tables.profiling.identifiers import Place
from ptarl_core.tables.profiling.survey import Survey
from ptarl_core.tables.schema import ColumnProfile, ColumnType, DecimalMark

_MAX_DISTINCT = 100_000
_MAX_DISTINCT_IN_ALL = 2_000_000


def profile_columns(
    batches: Iterable[pa.Table],
    places: dict[str, Place],
    options: ReadOptions,
    *,
    delimiter: str | None,
    types: dict[str, ColumnType],
) -> tuple[list[ColumnProfile], int, list[str]]:
    """The profile of each column in `places`, the number of rows, and warnings.

    `delimiter` is None for formats whose numbers are typed. `types` replace the guesses.
    """
    decimals: list[DecimalMark] = [options.decimal] if options.decimal and delimiter else [".", ","]
    given = options.missing_values and [value.strip() for value in options.missing_values]
    max_distinct = max(200, min(_MAX_DISTINCT, _MAX_DISTINCT_IN_ALL // len(places)))
    surveys = {
        name: Survey(
            Evidence(
                decimals,
                [options.date_order] if options.date_order else ["dmy", "mdy"],
                given or [],
            ),
            max_distinct,
            prune=name not in types,
        )
        for name in places
    }
    n_rows = 0
    for batch in batches:
        n_rows += len(batch)
        for name, survey in surveys.items():
            poll()
            survey.add(batch[name].combine_chunks())
    for survey in surveys.values():
        poll()
        survey.finish()

    conventions = Conventions.of((survey.evidence for survey in surveys.values()), delimiter)
    profiles, warnings = [], []
    for name, survey in surveys.items():
        poll()
        typer = ColumnTyper(name, survey, conventions, given=given, place=places[name])
        profiles.append(typer.force(types[name]) if name in types else typer.guess())
        warnings += typer.warnings
    return profiles, n_rows, warnings
