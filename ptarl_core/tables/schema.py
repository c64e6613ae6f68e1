"""What is known of a table: how its file is laid out and how each column's cells are read."""

from typing import Literal

from ptarl_core.base.record import Record

ColumnType = Literal["numeric", "categorical", "datetime", "text", "identifier"]
DecimalMark = Literal[".", ","]
DateOrder = Literal["dmy", "mdy", "ymd"]
Resolution = Literal["date", "datetime", "time"]
FileFormat = Literal["csv", "parquet", "jsonl", "xlsx"]
Compression = Literal["gzip", "zip"]
RaggedRows = Literal["error", "skip", "pad"]
Cell = bool | int | float | str | None


class Column(Record):
    """How one column's cells are read. A model keeps these, and reads new rows by them."""

    name: str
    type: ColumnType
    missing_values: list[str] = []
    """The cells that mean "no value" here, besides the empty one."""
    decimal: DecimalMark = "."
    """The decimal mark of a numeric column."""
    grouped: bool = False
    """Whether its numbers have thousands separators."""
    unit: str | None = None
    """The currency or percent sign beside its numbers. `12%` is read as 12."""
    integer: bool = False
    """Whether every value is written as a whole number."""
    boolean: bool = False
    """Whether every value is a spelling of true or false."""
    date_order: DateOrder | None = None
    """The order of day, month and year in dates such as 01/02/2024."""
    resolution: Resolution | None = None
    """Whether a datetime column holds dates, dates with times, or times of day."""


class ValueCount(Record):
    value: Cell
    count: int


class ColumnProfile(Column):
    """A column, and a summary of its values."""

    n_missing: int
    n_distinct: int
    n_distinct_is_exact: bool = True
    """False where counting stopped to bound memory: `n_distinct` is then a lower bound."""
    min: int | float | str | None = None
    max: int | float | str | None = None
    top_values: list[ValueCount] = []

    def rules(self) -> Column:
        """The column without its summary, which holds users' data."""
        return Column(**{name: getattr(self, name) for name in Column.model_fields})


class Reading(Record):
    """How a file was read. Reading it again by these settings involves no guess."""

    format: FileFormat
    compression: Compression | None = None
    sheet: str | None = None
    encoding: str | None = None
    delimiter: str | None = None
    quote: str | None = None
    escape: str | None = None
    """The character before a quote inside quotes, where such quotes are not doubled."""
    has_header: bool = True
    first_data_line: int = 1
    """The line (or sheet row) on which the rows start, counted from 1."""
    ragged_rows: RaggedRows = "error"
    fields: list[str] = []
    """A name for each field of a row. Those with no name and no value are not in `columns`."""
    header: list[str] = []
    """The header row as it is written."""


class TableInfo(Record):
    """All that one pass over a file found."""

    reading: Reading
    n_rows: int
    columns: list[ColumnProfile]
    warnings: list[str] = []
