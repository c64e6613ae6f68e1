"""What a user may say about a file, in place of a guess; and what an operator allows."""

import io
from dataclasses import dataclass

from pydantic import Field, field_validator

from ptarl_core.base.record import Record
from ptarl_core.tables.schema import (
    CellOptions,
    DateOrder,
    DecimalMark,
    FileFormat,
    RaggedRows,
    TotalRows,
)

_DELIMITER_NAMES = {
    "comma": ",",
    "semicolon": ";",
    "tab": "\t",
    "\\t": "\t",
    "bar": "|",
    "space": " ",
}


class FileOptions(Record):
    """How a file's bytes become rows of cells."""

    format: FileFormat | None = None
    """Told from the file's content if left out."""
    encoding: str | None = None
    """Any text encoding that Python knows, such as `utf-8`, `cp1252` or `shift_jis`."""
    delimiter: str | None = None
    """One character, or `comma`, `semicolon`, `tab`, `bar` or `space`."""
    quote: str | None = Field(None, pattern="^(\"|'|none)$")
    """`"`, `'`, or `none` if quotes are ordinary characters."""
    has_header: bool | None = None
    skip_lines: int | None = Field(None, ge=0, le=1_000_000)
    """Lines before the header (or before the rows, if there is no header)."""
    sheet: str | None = None
    """A workbook's sheet. The default is the first with any cells, or with a model's columns."""
    ragged_rows: RaggedRows = "error"
    """What to do with a row of the wrong width: refuse the file, skip it, or pad a short one."""
    total_rows: TotalRows | None = None
    """For rows labelled as totals. By default an upload skips true sums, and predict keeps all."""
    decimal: DecimalMark | None = None
    """The decimal mark of numbers that are written as text."""
    date_order: DateOrder | None = None
    """How to read dates such as 01/02/2024."""
    century_start: int | None = Field(None, ge=1000, le=9900)
    """The first of the hundred years that a year of two digits may mean, such as 1930."""
    missing_values: list[str] | None = None
    """Cells that mean "no value" in every column, besides the markers that are detected."""
    detect_missing_values: bool | None = None
    """False keeps `?` and `NULL` as categories, and at an upload a far -999 as a number."""

    @field_validator("missing_values")
    @classmethod
    def _trimmed(cls, values: list[str] | None) -> list[str] | None:
        return values and [value.strip() for value in values]

    def given(self) -> CellOptions:
        return CellOptions(
            **{name: value for name, value in self if name in CellOptions.model_fields}
        )

    @field_validator("delimiter")
    @classmethod
    def _one_character(cls, value: str | None) -> str | None:
        if value is None:
            return None
        character = _DELIMITER_NAMES.get(value, value)
        if len(character) != 1 or not character.isascii() or character in "\0\r\n\"'":
            raise ValueError("give one ASCII character, or comma, semicolon, tab, bar or space")
        return character

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, value: str | None) -> str | None:
        try:
            io.TextIOWrapper(io.BytesIO(), value or "utf-8")
        except (LookupError, ValueError):
            raise ValueError("not a known text encoding; try utf-8, utf-16 or cp1252") from None
        return value or None


class ReadOptions(FileOptions):
    column_names: list[str] | None = None
    """A name for each field of a CSV file or sheet, in place of its header's."""


@dataclass(frozen=True)
class Limits:
    max_unpacked_bytes: int = 8 * 2**30
    max_columns: int = 10_000
    max_cell_length: int = 1_000_000
    max_shared_strings_bytes: int = 2**28
    unpacked_name: str = "max_unpacked_bytes"
    """The setting that `max_unpacked_bytes` came from, for a refusal to name."""
    max_document_bytes: int = 2**26


UNLIMITED = Limits(2**62, 2**31, 2**30, 2**62, max_document_bytes=2**62)
