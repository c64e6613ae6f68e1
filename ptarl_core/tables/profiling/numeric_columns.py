"""Whether a column holds quantities, and by which rules."""

import re

import numpy as np

from ptarl_core.errors import listing, quote
from ptarl_core.tables.cells.conversion import float_cell
from ptarl_core.tables.cells.durations import THREE_PARTS, TWO_PARTS
from ptarl_core.tables.cells.infinities import INFINITE, beyond
from ptarl_core.tables.cells.text import matching
from ptarl_core.tables.profiling import codes, misreadings
from ptarl_core.tables.profiling.conventions import best_ways
from ptarl_core.tables.profiling.far_values import Extremes, spelled, told
from ptarl_core.tables.profiling.subject import Subject
from ptarl_core.tables.profiling.tally import ParseTally
from ptarl_core.tables.schema import SECONDS, ColumnProfile, DecimalMark, DurationForm
from ptarl_core.tables.table import Floats

_FLAG = re.compile("[bcdefnprsuz]{1,3}")  # Eurostat's


def as_numbers(subject: Subject) -> ColumnProfile | None:
    evidence, forced = subject.survey.evidence, subject.is_forced
    if not (marks := best_ways(evidence.numbers)):
        return None
    mark = _likeliest_mark(subject, marks)
    found = evidence.numbers[mark]
    flags = _flags(subject, found)
    units = found.units - {"", *flags}
    if len(units) > 1 and not found.n_failed and not forced:
        subject.warn(
            f"mixes units ({listing(sorted(units))}), so it is not read as numbers. Write them "
            "all in one unit."
        )
    if len(units) > 1 or (not forced and codes.are_written_as_codes(subject, found)):
        return None
    if not forced and mark == "," and codes.are_lists(subject):
        return None
    if not subject.forgives_strays(found, "numbers"):
        return None
    column = subject.column(
        found,
        type="numeric",
        decimal=mark,
        grouped=found.mattered,
        unit=next(iter(units), None),
        flags=flags,
        integer=found.is_whole and not found.n_codes,
    )
    values = subject.values(column)
    profile = subject.profile(column, found, values)
    if not forced and codes.would_lose_labels(subject, profile, values):
        return None
    if len(marks) > 1:
        _warn_of_mark(subject, mark)
    if found.mattered and not subject.given.decimal and not subject.warnings:
        misreadings.warn_of_lone_separators(subject, column, values)
    if units and "" in found.units:
        subject.warn(f"has numbers with and without {listing(units)}. Both are read as written.")
    if flags:
        subject.warn(f"has flags after its numbers ({listing(flags)}), which are left out.")
    return _with_special_values(subject, profile, found.extremes, values)


def _with_special_values(
    subject: Subject, profile: ColumnProfile, extremes: Extremes, values: Floats
) -> ColumnProfile:
    """Far values such as -999 become missing, and infinities do not."""
    far: list[float] = []
    if subject.given.detect_missing_values is not False and not subject.is_named_as_code:
        far = extremes.markers(values, subject.conventions.far_values)
    if far:
        subject.warn(
            f"{told(far, extremes)} If it is a true value, set `detect_missing_values=false`."
        )
    counts = subject.survey.evidence.marker_counts
    infinite = {marker for marker in counts if marker.lower() in INFINITE}
    if INFINITE & {marker.lower() for marker in subject.given.missing_values or []}:
        infinite = set()
    markers = {spelled(number).replace(".", profile.decimal) for number in far}
    low, high = extremes.ends(far)
    n_far, n_infinite = sum(extremes.odd[x] for x in far), sum(counts[x] for x in infinite)
    n_distinct = profile.n_distinct - sum(x in values for x in far)
    changes = {
        "missing_values": sorted({*profile.missing_values, *markers} - infinite),
        "infinities": beyond(low, high) if infinite else None,
        "binary": (low, high, n_distinct) == (0, 1, 2),
        "n_missing": profile.n_missing + n_far - n_infinite,
        "n_distinct": n_distinct + len({x.startswith("-") for x in infinite}),
        "min": float_cell(low, profile),
        "max": float_cell(high, profile),
    }
    return profile.model_copy(update=changes)


def as_durations(subject: Subject) -> ColumnProfile | None:
    """Where neither numbers in one unit nor times of day read as many cells."""
    evidence = subject.survey.evidence
    found = evidence.durations
    rivals = [tally for tally in evidence.numbers.values() if len(tally.units - {""}) < 2]
    rivals += [] if subject.is_forced else evidence.dates.values()
    if not found or not found.mattered or any(r.n_read >= found.n_read for r in rivals):
        return None
    if not subject.forgives_strays(found, "durations"):
        return None
    form: DurationForm | None = None
    if len(short := subject.cells.filter(matching(subject.cells, TWO_PARTS))):
        # Beside 1:02:03, 59:30 has no hours.
        is_minutes = subject.survey.is_exact and matching(subject.cells, THREE_PARTS).any()
        form = "m:ss" if is_minutes else "h:mm"
        subject.warn(
            f"has durations like {quote(short[0])}, which were read as {form}, in seconds. If "
            "that is wrong, write them as h:mm:ss."
        )
    elif not subject.survey.is_exact:
        form = "h:mm"  # as the cells beyond the tally were read
    column = subject.column(found, type="numeric", unit=SECONDS, duration_form=form)
    values = subject.values(column)
    ends = (np.nanmin(values), np.nanmax(values)) if form == "m:ss" else None
    return subject.profile(column, found, values, ends)


def _flags(subject: Subject, found: ParseTally) -> list[str]:
    letters = sorted(found.units - {""})
    if "" not in found.units or not all(map(_FLAG.fullmatch, letters)):
        return []
    return letters if ":" in subject.conventions.markers or len(letters) > 2 else []


def _likeliest_mark(subject: Subject, marks: list[DecimalMark]) -> DecimalMark:
    if len(marks) == 1:
        return marks[0]
    conventions = subject.conventions
    # A typed format's own numbers have a point, so a comma is always in text.
    has_commas = subject.survey.evidence.numbers["."].mattered
    if has_commas and subject.given.decimal:
        return subject.given.decimal
    # Between semicolons, a comma in a number is most likely its decimal mark.
    return conventions.decimal or ("," if has_commas and conventions.delimiter == ";" else ".")


def _warn_of_mark(subject: Subject, mark: DecimalMark) -> None:
    point, comma = (subject.survey.evidence.numbers[way] for way in (".", ","))
    delimiter = subject.conventions.delimiter
    if (point.low, point.high) == (comma.low, comma.high) and point.is_whole == comma.is_whole:
        return
    is_decided = subject.conventions.decimal if delimiter else subject.given.decimal
    if not is_decided and (point.mattered or delimiter not in (",", None)):
        subject.warn(
            f"has numbers like {'1,234' if point.mattered else '1.234'}, which can be read two "
            f"ways. {quote(mark)} was taken as the decimal mark; set `decimal` to settle it."
        )
