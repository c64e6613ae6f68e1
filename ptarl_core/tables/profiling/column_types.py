"""From a column's evidence to its type, rules and summary."""

import heapq
import re
from collections import Counter

from ptarl_core.errors import ConfigError, listing, quote
from ptarl_core.tables.cells.conversion import label_cell
from ptarl_core.tables.cells.labels import respellings
from ptarl_core.tables.cells.missing import CERTAIN
from ptarl_core.tables.profiling import identifiers
from ptarl_core.tables.profiling.date_columns import (
    are_digits_dates,
    as_counted_dates,
    as_dates,
    as_dotted_times,
)
from ptarl_core.tables.profiling.misreadings import warn_of_digit_dates
from ptarl_core.tables.profiling.numeric_columns import as_durations, as_numbers
from ptarl_core.tables.profiling.subject import MANY_VALUES, Subject
from ptarl_core.tables.profiling.unread import warn_of_unread_values
from ptarl_core.tables.schema import (
    READING_VERSION,
    TEXTS,
    Column,
    ColumnProfile,
    ColumnType,
    ValueCount,
)

_TOP_VALUES = 10
_PLAIN_INTEGER = re.compile(r"-?[1-9][0-9]{0,14}|0")
_REGIONS = {"EU", "EMEA", "APAC", "LATAM"}


def guessed_profile(subject: Subject) -> ColumnProfile:
    if (profile := _guess(subject)).type != "datetime":
        warn_of_digit_dates(subject)
    return profile


def _guess(subject: Subject) -> ColumnProfile:
    if subject.declared == "weights":
        subject.warn("holds the weights of the file's rows, so it is a job's `weight_column`.")
        return _as_text(subject, "identifier")
    if subject.declared == "labels":
        return _as_text(subject, "categorical")
    is_numbers = any(not tally.n_failed for tally in subject.survey.evidence.numbers.values())
    if subject.declared == "only_text":
        return _of_only_text(subject, is_numbers)
    if is_numbers and are_digits_dates(subject) and (profile := as_dates(subject)):
        return profile
    if is_numbers and (profile := as_counted_dates(subject)):
        return profile
    profile = as_durations(subject) or as_numbers(subject)
    if profile and _numbers_identify(subject, profile):
        subject.warnings.clear()
        return _as_text(subject, "identifier")
    if profile := profile or (
        None if is_numbers else as_dates(subject) or as_dotted_times(subject)
    ):
        return profile
    warn_of_unread_values(subject)
    return _as_text(subject, None)


def _of_only_text(subject: Subject, is_numbers: bool) -> ColumnProfile:
    """It may still be dates, which SQLite has no other way to store."""
    profile = (None if is_numbers else as_dates(subject)) or _as_text(subject, None)
    if is_numbers and profile.n_distinct > MANY_VALUES and not subject.is_named_as_code:
        subject.warn(
            "is text at its source, and is read so. If it holds quantities, cast it in a query, "
            "or make it numeric in `column_types`."
        )
    return profile


def forced_profile(subject: Subject, kind: ColumnType) -> ColumnProfile:
    if kind not in ("numeric", "datetime"):
        return _as_text(subject, kind)
    is_numeric, evidence = kind == "numeric", subject.survey.evidence
    if is_numeric:
        profile = as_durations(subject) or as_numbers(subject)
    else:
        profile = as_dates(subject) or as_counted_dates(subject) or as_dotted_times(subject)
    if profile is None:
        ways = (evidence.numbers if is_numeric else evidence.dates).values()
        best = min(ways, key=lambda tally: tally.n_failed)
        held = listing(best.strays or best.units, 3) or "no such values"
        raise ConfigError(
            f"`column_types`: column {quote(subject.name)} cannot be {kind}, for it holds {held}."
            " To read a cell as no value, read the dataset again with it in `missing_values`."
        )
    return profile


def _numbers_identify(subject: Subject, profile: ColumnProfile) -> bool:
    survey = subject.survey
    found = survey.evidence.numbers.get(profile.decimal)
    if not found or profile.grouped or profile.unit or found.n_failed:
        return False
    # A gap in its column makes a float of an id.
    if not profile.integer and (
        found.low % 1 or found.n_codes or (subject.values(profile) % 1 > 0).any()
    ):
        return False
    n_known = found.n_read if survey.is_exact else int(subject.counts.sum())
    counts_rows = found.low in (0, 1) and found.high - found.low + 1 == survey.n_rows
    return identifiers.numbers_identify(
        subject.name, subject.place, profile.n_distinct, n_known, counts_rows=counts_rows
    )


def _as_text(subject: Subject, kind: ColumnType | None) -> ColumnProfile:
    survey, evidence, given = subject.survey, subject.survey.evidence, subject.given
    labels, markers = survey.labels(), set(given.missing_values or [])
    if given.detect_missing_values is not False:
        markers |= _markers_among_text(subject, labels)
    n_missing = sum(labels.pop(marker, 0) for marker in ("", *markers))
    if not survey.is_exact:
        n_missing = evidence.n_empty + sum(evidence.marker_counts[marker] for marker in markers)
    is_number = any(not c.n_failed and c.is_whole for c in evidence.numbers.values())
    is_number &= subject.declared not in TEXTS
    column = Column(
        name=subject.name,
        type=kind or identifiers.type_of_text(subject.name, subject.place, labels),
        missing_values=sorted(markers),
        boolean=survey.is_exact and are_booleans(labels),
        integer=survey.is_exact and is_number and are_integers(labels),
        reading_version=READING_VERSION,
    )
    if column.type == "categorical" and not kind and not column.boolean:
        _warn_of_respellings(subject, labels)
    return ColumnProfile(
        **dict(column),
        n_missing=n_missing,
        n_distinct=len(labels),
        n_distinct_is_exact=survey.is_exact,
        top_values=top_values(labels, column),
    )


def are_booleans(labels: Counter[str]) -> bool:
    return bool(labels) and all(label.lower() in ("true", "false") for label in labels)


def are_integers(labels: Counter[str]) -> bool:
    return bool(labels) and all(map(_PLAIN_INTEGER.fullmatch, labels))


def top_values(labels: Counter[str], column: Column) -> list[ValueCount]:
    counted = labels.items() if column.type == "categorical" else ()
    top = heapq.nsmallest(_TOP_VALUES, counted, key=lambda item: (-item[1], item[0]))
    return [ValueCount(value=label_cell(label[:200], column), count=n) for label, n in top]


def _markers_among_text(subject: Subject, labels: Counter[str]) -> set[str]:
    """NA is a category, unless this file writes it for no value and nothing says otherwise."""
    evidence = subject.survey.evidence
    seen = evidence.markers - ({"NA"} if subject.declared == "quoted_na" else set())
    others = [label for label in labels if label and label not in seen]
    if not others:
        return seen
    is_numbers = any(c.n_read and not c.n_failed for c in evidence.numbers.values())
    # NA: Namibia, or North America
    is_places = all(len(x) == 2 and x.isupper() for x in others) or not _REGIONS.isdisjoint(others)
    habitual = subject.conventions.markers & {"NA", "N/A", "n/a", "None", "."}
    trusted = seen if is_numbers else set() if is_places or labels[""] else habitual
    # Nan and Null are names; NaN and NULL are not.
    return {
        m for m in seen if m in trusted or (m.lower() in CERTAIN and not m.istitle()) or m == "\\N"
    }


def _warn_of_respellings(subject: Subject, labels: Counter[str]) -> None:
    if found := respellings(labels):
        label, common = next(iter(found.items()))
        subject.warn(f"has {quote(label)} in a few rows. As a feature, that is {quote(common)}.")
