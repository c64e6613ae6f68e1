"""What is known of a table: how its file is laid out and how each column's cells are read."""

from typing import Literal, get_args

from pydantic import Field

from ptarl_core.base.record import Record

ColumnType = Literal["numeric", "categorical", "datetime", "text", "identifier"]
DecimalMark = Literal[".", ","]
DateOrder = Literal["dmy", "mdy", "ymd"]
Resolution = Literal["date", "datetime", "time"]
FileFormat = Literal["csv", "parquet", "jsonl", "xlsx", "json", "xls", "arff"]
Compression = Literal["gzip", "zip"]
RaggedRows = Literal["error", "skip", "pad"]
TotalRows = Literal["skip", "keep"]
DurationForm = Literal["h:mm", "m:ss"]
Declared = Literal[
    "text", "only_text", "labels", "quoted_na", "weights", "float16", "zoned", "dmy", "mdy", "ymd"
]
"""What a file may say of a column: it is stored as text, is text in a typed source and so never
numbers, has fixed labels, its NA is a value, it weighs the rows, it has 16-bit floats or times
with a zone, or its dates are in that order."""
Cell = bool | int | float | str | None

# Raised when a stored file would give other rows or cells than it did. Version 1 takes typed
# values as they are stored (0.4 for 40%, a duration's ticks), and leaves merged cells empty.
# Version 2 passes over the format of ARFF's dates, spells some whole numbers of a workbook 3.0 and
# every digit of a 16-bit float, and detects no markers among categories beside `missing_values`.
# It also takes infinities for missing, and spells a typed time that has a zone as bare UTC.
READING_VERSION = 3
TEXTS: tuple[Declared, ...] = ("text", "only_text")
DATE_ORDERS: tuple[DateOrder, ...] = get_args(DateOrder)
POSIX_CENTURY_START = 1969
SECONDS = "s"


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
    """The unit beside its numbers. `12%` is read as 12, and a duration in seconds, `s`."""
    flags: list[str] = []
    """The footnote letters that may follow a number, as in `7.5 b`."""
    duration_form: DurationForm | None = None
    """How to read a duration such as 12:30."""
    integer: bool = False
    """Whether every value is written as a whole number."""
    boolean: bool = False
    """Whether every value is a spelling of true or false."""
    binary: bool = False
    """Whether its only numbers are 0 and 1, so that `false` and `true` may stand for them."""
    infinities: tuple[float, float] | None = None
    """If it has any, the numbers just beyond its others that `-inf` and `inf` are read as."""
    date_order: DateOrder | None = None
    """The order of day, month and year in dates such as 01/02/2024."""
    resolution: Resolution | None = None
    """Whether a datetime column holds dates, dates with times, or times of day."""
    zone: str | None = Field(None, pattern=r"^(local|mixed|[+-]([01]\d|2[0-3]):[0-5]\d)$")
    """The offset from UTC that all its times have, such as `+09:00`, and that a time with none is
    given. Or `mixed`, and each time needs one; or `local`, and none may have one."""
    century_start: int = POSIX_CENTURY_START
    """The first of the hundred years that a year of two digits may mean."""
    reading_version: int = 1
    """The `version` of the reading that gave the column."""
    optional: bool = False
    """Rows to predict may leave it out. In a dataset, a monitor's rows may lack it."""

    @property
    def is_quantity(self) -> bool:
        return self.type in ("numeric", "datetime")

    def takes_raw(self, file_format: FileFormat | None, declared: Declared | None = None) -> bool:
        """Whether typed values come to it as they are stored: 0.4 for 40%, a duration's ticks."""
        if declared == "zoned":
            return self.reading_version < 3
        if file_format == "arff" or declared == "float16":
            return self.reading_version < 3 and self.type != "datetime"
        if self.unit in ("%", SECONDS):
            return False
        return self.reading_version == 1 or (self.is_quantity and file_format in ("xlsx", "xls"))

    def without_infinities(self) -> "Column":
        """For a target or a weight, where an infinity must mean no value."""
        if self.type != "numeric":
            return self
        return self.model_copy(
            update={"missing_values": [*self.missing_values, "inf"], "infinities": None}
        )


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


class CellOptions(Record):
    """What the user said of the cells. It holds over any guess, and over a model's rules."""

    decimal: DecimalMark | None = None
    date_order: DateOrder | None = None
    century_start: int | None = None
    missing_values: list[str] | None = None
    detect_missing_values: bool | None = None
    column_types: dict[str, ColumnType] = {}


NO_CELL_OPTIONS = CellOptions()


class Reading(Record):
    """How a file was read. Reading it again by these settings involves no guess."""

    version: int = 1
    """Of the rules of reading. A dataset is always read by those that it was stored under."""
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
    skipped_rows: list[int] = []
    """The totals and footers that were left out, by their place among the rows, from 1."""
    given: CellOptions = NO_CELL_OPTIONS
    is_derived: bool = False
    """Whether the file was made of rows that were understood before: a join, or a monitor's."""

    @property
    def detects_markers(self) -> bool:
        """Whether a category such as `?` is taken for no value, unasked."""
        if self.is_derived or self.given.detect_missing_values is False:
            return False
        return self.version > 2 or self.given.missing_values is None


ARFF_WEIGHTS = "instance_weight"


class TableInfo(Record):
    """All that one pass over a file found."""

    reading: Reading
    n_rows: int
    n_duplicate_rows: int | None = None
    """Rows that repeat an earlier one in every column, as understood. Null if never counted."""
    n_dropped_rows: int | None = None
    """Of a join: the rows that it had already, or that a newer row of their id replaced."""
    n_new_rows: int | None = None
    """Of a join: the rows that its last part added or replaced. They come last."""
    part_starts: list[int] = []
    """Of a join: the rows before each later part, counting the parts of its parts."""
    columns: list[ColumnProfile]
    warnings: list[str] = []

    def weight_column(self) -> str | None:
        """The column of the weights that an ARFF file gives its rows."""
        last = self.columns[-1]
        is_weights = last.name == ARFF_WEIGHTS and last.type == "identifier"
        return last.name if self.reading.format == "arff" and is_weights else None
