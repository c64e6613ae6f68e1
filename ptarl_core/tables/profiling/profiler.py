"""Profiles the columns of a stream of batches."""

from collections.abc import Iterable, Mapping

import pyarrow as pa

from ptarl_core.tables.polling import poll
from ptarl_core.tables.profiling.column_types import forced_profile, guessed_profile
from ptarl_core.tables.profiling.conventions import Conventions
from ptarl_core.tables.profiling.evidence import Evidence
from ptarl_core.tables.profiling.identifiers import Place
from ptarl_core.tables.profiling.subject import Subject
from ptarl_core.tables.profiling.survey import Survey, most_distinct
from ptarl_core.tables.schema import CellOptions, ColumnProfile, DecimalMark, Declared


def profile_columns(
    batches: Iterable[pa.Table],
    places: dict[str, Place],
    given: CellOptions,
    *,
    delimiter: str | None,
    declared: Mapping[str, Declared],
) -> tuple[list[ColumnProfile], int, list[str]]:
    """The profile of each column in `places`, the number of rows, and warnings.

    `delimiter` is None for formats whose numbers are typed.
    """
    decimals: list[DecimalMark] = [given.decimal] if given.decimal and delimiter else [".", ","]
    types, max_distinct = given.column_types, most_distinct(len(places))
    surveys = {
        name: Survey(Evidence(decimals, given), max_distinct, prune=name not in types)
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
        subject = Subject(name, survey, conventions, given, places[name], declared.get(name))
        is_forced = name in types
        profiles.append(
            forced_profile(subject, types[name]) if is_forced else guessed_profile(subject)
        )
        warnings += subject.warnings
    return profiles, n_rows, warnings
