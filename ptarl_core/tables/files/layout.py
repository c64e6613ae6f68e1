"""Finds the header and the first row among a file's first lines."""

import re
from collections.abc import Callable, Iterator, Set
from dataclasses import dataclass
from functools import cache
from typing import Literal

import numpy as np

from ptarl_core.errors import listing, quote
from ptarl_core.tables.files.dialect import usual_width
from ptarl_core.tables.files.names import fold
from ptarl_core.tables.files.records import Line
from ptarl_core.tables.files.sample import MAX_LEADING_LINES, FirstLines, is_units_under

Unnamed = Literal["first", "last"]

_COMMENT = re.compile(r"# ?(?!of\b)(?=[^\W\d])", re.IGNORECASE)


@dataclass(frozen=True)
class Layout:
    header: list[str] | None
    """One cell for each field of a row."""
    width: int
    first_data_line: int
    skipped: list[Line]
    """Lines with text that are neither the header nor rows."""
    unnamed: Unnamed | None = None
    """The field that has values, though the header is too short to name it."""

    def warnings(self, *, is_guess: bool) -> Iterator[str]:
        if self.skipped:
            text = next(cell for cell in self.skipped[0].cells if cell.strip())
            numbers = listing(line.number for line in self.skipped)
            yield (
                f"Text above the rows was skipped, in line {numbers} ({quote(text)}). If the "
                "table starts elsewhere, set `skip_lines` and `has_header`."
            )
        if self.header is None and is_guess:
            yield (
                "The file seems to have no header. If its first row holds names, set "
                "`has_header=true`; `column_names` gives names."
            )
        if self.unnamed:
            taken = "its row name, as R writes them" if self.unnamed == "first" else "unnamed"
            yield (
                f"Line {self.first_data_line} has {self.width} fields and the header one name "
                f"fewer, so each row's {self.unnamed} field was taken as {taken}. If that is "
                "wrong, add the name, or set `column_names`."
            )


def find_layout(
    lines: list[Line], *, has_header: bool | None, starts_here: bool, known: Set[str]
) -> Layout:
    """`starts_here`: the user has said that no title is left. `known`: a model's folded names."""
    width = usual_width(lines)[0]
    lines = [_without_comment_sign(line, width) for line in lines]
    sample = cache(lambda: FirstLines(lines, width))  # slow beside the prediction of a few rows
    is_stated = starts_here and has_header is not None
    if is_stated:
        header, first_row = (0, 1) if has_header else (None, 0)
    elif known and has_header is not False:
        header, first_row = _by_known_names(lines, sample, known)
    else:
        header, first_row = sample().find_header(has_header, starts_here)
    if header is None:
        return Layout(None, width, lines[first_row].number, lines[:first_row])

    if header > 0 and not known and is_units_under(lines[header], lines[header - 1]):
        header -= 1
    elif not is_stated and first_row + 1 < len(lines) and _may_be_units(lines[first_row]):
        first_row += sample().is_units(first_row)
    cells, rows = list(lines[header].cells), lines[first_row:]
    if _is_commented(cells, sample, known):
        cells[0] = _COMMENT.sub("", cells[0], count=1)
    regular = [row.cells for row in rows if len(row.cells) == width]
    unnamed: Unnamed | None = None
    while len(cells) > width and not cells[-1].strip():
        cells.pop()
    if len(cells) < width and 2 * len(regular) > len(rows):
        if not any(cell.strip() for row in regular for cell in row[len(cells) :]):
            cells += [""] * (width - len(cells))
        elif len(cells) == width - 1 and len({row[0] for row in regular}) == len(rows) > 1:
            unnamed = _unnamed_field(cells[0], regular, sample(), known)
            cells = ["", *cells] if unnamed == "first" else [*cells, ""]
    skipped = lines[:header] + lines[header + 1 : first_row]
    return Layout(cells, len(cells), lines[first_row - 1].last_number + 1, skipped, unnamed)


def _by_known_names(
    lines: list[Line], sample: Callable[[], FirstLines], known: Set[str]
) -> tuple[int | None, int]:
    leading = lines[:MAX_LEADING_LINES]
    n_named = [len(known & {fold(cell) for cell in line.cells}) for line in leading]
    best = int(np.argmax(n_named))
    # Half of a line is enough where no other has a name, as over an id and a label.
    n_needed = len(lines[best].cells) + (sum(n_named) > n_named[best])
    if n_named[best] and (2 * n_named[best] >= n_needed or not sample().is_row(best)):
        return best, best + 1
    return sample().find_header(False, False)


def _may_be_units(line: Line) -> bool:
    return not any(cell.strip()[:1].isdigit() for cell in line.cells)


def _without_comment_sign(line: Line, width: int) -> Line:
    """Between spaces, the # that numpy puts before the names counts as a field."""
    if line.cells[0] != "#" or len(line.cells) != width + 1 or not line.cells[-1]:
        return line
    return line._replace(cells=[cell.rstrip(",") for cell in line.cells[1:]])


def _is_commented(names: list[str], sample: Callable[[], FirstLines], known: Set[str]) -> bool:
    """Whether a # before the first name is numpy's, and no part of the name."""
    if not _COMMENT.match(names[0]) or fold(names[0]) in known:
        return False
    if known:
        return fold(names[0][1:]) in known
    return sample().is_all_values and not any("#" in name for name in names[1:])


def _unnamed_field(
    name: str, rows: list[list[str]], sample: FirstLines, known: Set[str]
) -> Unnamed:
    """R names no column of row names. But they are whole or words, and suit no first `name`."""
    if len(placed := known & {"column_1", f"column_{len(rows[0])}"}) == 1:
        return "first" if "column_1" in placed else "last"
    first, second = sample.kind_of(0), sample.kind_of(1)
    if first == "date" or (first == "number" and not all(row[0].strip().isdigit() for row in rows)):
        return "last"
    words = re.findall(r"[^\W_]+", name.lower())
    if "name" in words:
        return "last" if first == "word" and second != "word" else "first"
    is_second_an_id = len({row[1] for row in rows}) == len(rows) and "." not in rows[0][1]
    return "last" if "id" in words and not is_second_an_id else "first"
