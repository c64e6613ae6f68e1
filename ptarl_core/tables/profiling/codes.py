"""Tells numbers from the codes that only look like them: 007, 12E3, section 1.10."""

import re

import numpy as np
import pyarrow.compute as pc

from ptarl_core.errors import quote
from ptarl_core.tables.cells.text import holds, matching
from ptarl_core.tables.profiling.subject import MANY_VALUES, Subject
from ptarl_core.tables.profiling.tally import LONGEST_EXACT, ParseTally
from ptarl_core.tables.schema import ColumnProfile
from ptarl_core.tables.table import Floats

_LIST = r"^[1-9]?\d(,[1-9]?\d)*$"
_KEEP = "If they are codes, make the column categorical in `column_types`."
_CONVERT = "If they are quantities, make the column numeric in `column_types`."


def are_written_as_codes(subject: Subject, found: ParseTally) -> bool:
    if found.is_whole and (found.is_padded or 2 * found.n_codes > found.n_read):
        return True
    if found.is_whole or found.n_failed or not holds(subject.survey.cells(), "E"):
        return False
    # No program writes an exponent so, with neither point nor sign.
    cells = subject.cells.drop_null()
    if not matching(cells, r"^\d+(E\d+)?$").all():
        return False
    example = cells.filter(matching(cells, "E"))[0]
    subject.warn(f"has cells like {quote(example)}, so it is read as codes. {_CONVERT}")
    return True


def are_lists(subject: Subject) -> bool:
    """Answers such as 2,3, which a decimal comma would make one number."""
    cells = subject.cells.drop_null()
    if subject.given.decimal == "," or not matching(cells, _LIST).all():
        return False
    lists = [cell.split(",") for cell in cells.to_pylist()]
    longest = max(lists, key=len)
    is_shown = len(longest) > (1 if subject.conventions.has_points else 2)
    n_choices = len({choice for choices in lists for choice in choices})
    if not is_shown or n_choices > MANY_VALUES or any(len({*x}) < len(x) for x in lists):
        return False
    subject.warn(
        f"has cells like {quote(','.join(longest))}, so it is read as lists of answers. If the "
        "comma is a decimal mark, make the column numeric in `column_types`."
    )
    return True


def would_lose_labels(subject: Subject, profile: ColumnProfile, values: Floats) -> bool:
    """Whether to keep the cells as they are written. Where it is in doubt, it warns."""
    is_bare = not (profile.grouped or profile.unit or profile.flags)
    is_text = subject.declared == "text" and is_bare
    evidence = subject.survey.evidence
    has_words = evidence.markers or evidence.numbers[profile.decimal].n_failed
    if twins := _twins(subject, profile, values):
        one, other = (quote(subject.cells[place]) for place in twins)
        is_repeated = profile.n_distinct <= MANY_VALUES and subject.counts[list(twins)].min() > 1
        is_long = abs(values[twins[0]]) >= LONGEST_EXACT
        if is_text or is_long or (is_bare and (is_repeated or _is_outline(subject))):
            subject.warn(f"has both {one} and {other}, so it is read as labels. {_CONVERT}")
            return True
        subject.warn(f"has both {one} and {other}, which are read as one number. {_KEEP}")
    elif is_text and not has_words:  # which would explain why it is text
        example = quote(subject.cells.drop_null()[0])
        if profile.integer:
            if profile.n_distinct > MANY_VALUES and not subject.is_named_as_code:
                subject.warn(f"stores digits as text ({example}), and is read so. {_CONVERT}")
            return True
        subject.warn(f"stores numbers as text ({example}), and is read as numbers. {_KEEP}")
    elif is_bare and not profile.integer and (padded := _padded(subject)):
        subject.warn(f"has zeros before its numbers ({quote(padded)}), which are dropped. {_KEEP}")
    return False


def _twins(subject: Subject, profile: ColumnProfile, values: Floats) -> tuple[int, int] | None:
    """The places of two cells that would be one number, as 1.1 and 1.10. But 3 is 3.0."""
    read = np.flatnonzero(~np.isnan(values))
    if len(read) == profile.n_distinct:
        return None
    read = read[(values[read] % 1 != 0) | (np.abs(values[read]) >= LONGEST_EXACT)]
    read = read[np.argsort(values[read], kind="stable")]
    same = np.flatnonzero(np.diff(values[read]) == 0)
    for pair in zip(read[same[:1000]].tolist(), read[same[:1000] + 1].tolist(), strict=True):
        # .5 is 0.5
        one, other = (re.sub(r"^0(?=[.,])", "", subject.cells[place].as_py()) for place in pair)
        if one != other and (one.strip("0") == other.strip("0") or (one + other).isdigit()):
            return pair
    return None


def _is_outline(subject: Subject) -> bool:
    """Sections count from 1.1 through 1.9 to 1.10, and none is 1.05."""
    cells = subject.cells.drop_null()
    if not matching(cells, r"^\d+(\.(0|[1-9]\d*))?$").all():
        return False
    written = set(cells.to_pylist())
    chapters = (cell.removesuffix(".10") for cell in written if re.fullmatch(r"[1-9]\d*\.10", cell))
    return any(all(f"{chapter}.{n}" in written for n in range(1, 10)) for chapter in chapters)


def _padded(subject: Subject) -> str | None:
    cells = subject.survey.cells()
    zeros = cells.filter(pc.and_not(pc.starts_with(cells, "0"), pc.starts_with(cells, "0.")))
    padded = zeros.filter(matching(zeros, r"^0\d")) if len(zeros) else zeros
    return padded[0].as_py() if len(padded) else None
