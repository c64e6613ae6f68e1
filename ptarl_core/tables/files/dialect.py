"""Guesses the delimiter and quoting from the first lines of a file."""

import io
import re
from collections import Counter
from collections.abc import Set
from contextlib import suppress
from itertools import islice

from ptarl_core.tables.cells.text import PLAIN_NUMBER
from ptarl_core.tables.files.names import fold
from ptarl_core.tables.files.records import Dialect, Line, UnclosedQuoteError, read_records
from ptarl_core.tables.options import FileOptions

# In the order in which they win a tie: a comma is the likeliest to be part of a value.
_DELIMITERS = "\t;|,"
_RARE_DELIMITERS = "#~^"
_SAMPLE_ROWS = 300
_HINT = re.compile(r'"?sep=([ -~\t])"?[,;\t]*[\r\n]', re.IGNORECASE)
_COMMA_NUMBER = re.compile(r"-?[0-9.]*(,[0-9]+)?")


def sample_lines(head: str, dialect: Dialect, first_line: int) -> list[Line]:
    """The records that are not blank. A broken one ends the sample; the full read reports it."""
    lines: list[Line] = []
    with suppress(UnclosedQuoteError):
        records = read_records(io.StringIO(head, newline=""), dialect, first_line)
        filled = (line for line in records if any(cell.strip() for cell in line.cells))
        for line in islice(filled, _SAMPLE_ROWS):
            lines.append(line)  # noqa: PERF402 - what came before the error is kept
    return lines


def hinted_delimiter(head: str) -> str | None:
    """Excel's first line `sep=;`."""
    hint = _HINT.match(head)
    return hint[1] if hint and hint[1] not in "\"'" else None


def usual_width(lines: list[Line]) -> tuple[int, int]:
    """The commonest number of cells, and how many lines have it. Lone cells are often titles."""
    widths = Counter(len(line.cells) for line in lines)
    several = [(width, count) for width, count in widths.most_common() if width > 1]
    if several and 3 * sum(count for _, count in several) >= len(lines):
        return several[0]
    return 1, widths[1]


def guess_dialect(head: str, options: FileOptions, known: Set[str]) -> Dialect:
    """`known` holds folded names that the header is expected to have."""
    delimiter = options.delimiter or hinted_delimiter(head) or _guess_delimiter(head, known)
    if options.quote is not None:
        return Dialect(delimiter, None if options.quote == "none" else options.quote)
    edge = rf"[{re.escape(delimiter)}\r\n]"
    if 0 < head.count('"') == len(re.findall(rf'(?<={edge}) *" *(?={edge}|$)', head)):
        whole = sample_lines(head, Dialect(delimiter, None), 1)
        if usual_width(whole)[1] == len(whole):  # ditto marks
            return Dialect(delimiter, None)
    # A backslash before a quote escapes it, unless that quote ends the cell.
    if re.search(rf'\\"(?!{edge}|"(?!{edge})|$)', head) and not re.search(
        rf'[^\\]""(?!{edge}|$)', head
    ):
        return Dialect(delimiter, escape="\\")
    if '"' not in head:
        opened = len(re.findall(rf"(?:^|{edge}) ?'", head))
        if opened > 1 and opened == len(re.findall(rf"'(?={edge}|$)", head)):
            return Dialect(delimiter, "'")
    return Dialect(delimiter)


def _guess_delimiter(head: str, known: Set[str]) -> str:
    def merit(delimiter: str) -> tuple[int, int]:
        lines = sample_lines(head, Dialect(delimiter), 1) if delimiter in head else []
        width, n_regular = usual_width(lines)
        if width == 1 or (delimiter == "," and _is_one_column_of_numbers(lines)):
            return 0, 0
        if delimiter in _RARE_DELIMITERS and not _is_even_table(lines, width):
            return 0, 0
        n_named = max(len(known & {fold(cell) for cell in line.cells}) for line in lines[:30])
        return n_named, n_regular

    merits = {delimiter: merit(delimiter) for delimiter in _DELIMITERS + _RARE_DELIMITERS}
    best = max(merits, key=merits.__getitem__)
    if merits[best] > (0, 0):
        return best
    spaced = [x for x in sample_lines(head, Dialect(" "), 1) if not x.cells[0].startswith("#")]
    width, n_regular = usual_width(spaced)
    is_wide = width > 2 or (width == 2 and all(map(_is_fraction_pair, spaced[1:] or spaced)))
    if is_wide and n_regular >= len(spaced) - 1 and len(spaced[0].cells) >= width - 1:
        return " "
    if width == 2 and n_regular == len(spaced) and re.match(r"# \S+ \S+[\r\n]", head):
        return " "
    return next((delimiter for delimiter in ",;\t|" if delimiter not in head), ",")


def _is_even_table(lines: list[Line], width: int) -> bool:
    """Unlike one column of #12 or Flat #4 under its name. A wide table may have titles."""
    rows = [line.cells for line in lines if len(line.cells) == width]
    n_odd = len(lines) - len(rows)
    n_filled = sum(any(map(str.strip, cells)) for cells in zip(*rows[1:], strict=True))
    return n_filled > 1 and n_odd <= (len(rows) // 3 if n_filled > 2 else 0)


def _is_fraction_pair(line: Line) -> bool:
    """Not a number with a space between its thousands."""
    return "." in line.cells[0] and all(map(PLAIN_NUMBER.fullmatch, line.cells))


def _is_one_column_of_numbers(lines: list[Line]) -> bool:
    """A lone name over values with a decimal comma."""
    values = (",".join(line.cells) for line in lines[1:])
    return len(lines[0].cells) == 1 and all(_COMMA_NUMBER.fullmatch(value) for value in values)
