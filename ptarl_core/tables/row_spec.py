"""What a model asks of rows, and which of their fields answer to it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from ptarl_core.errors import LimitError, RowsError, listing, quote
from ptarl_core.tables.files.names import match_names
from ptarl_core.tables.schema import Column
from ptarl_core.tables.table import Table, Values, all_missing


@dataclass(frozen=True)
class RowSpec:
    """What a model asks of rows."""

    columns: list[Column]
    """Of the training table, in its order."""
    features: list[Column]
    keep: Sequence[str] = ()
    max_rows: int | None = None
    limit_name: str = "max_predict_rows"
    target: str | None = None
    """Which of `features` is really the target, where rows must be labelled."""
    remedy: str = "Send them in parts."
    optional: Column | None = None
    """A column to read too, if the rows have it."""
    may_keep: tuple[str, ...] = ()
    """One or more to keep, if they have them."""
    max_cell_length: int | None = None
    """For rows that are not in a file, which has its `Limits`."""
    absent: Sequence[Column] = ()
    """The optional features that the rows leave out. They are then not among `features`."""
    keep_option: str = "keep"
    """The option that named the columns to keep."""
    max_cells: int | None = None
    """For `keep=*`, whose width only the rows tell."""

    def keeping_all(self, names: list[str]) -> "RowSpec":
        """Of a file or a dataset, `*` keeps every column."""
        if "*" not in self.keep or "*" in names:
            return self
        others = [name for name in self.keep if name != "*" and not match_names([name], names)]
        found, width = replace(self, keep=[*names, *others]), len(self.features) + len(names)
        if self.max_cells and self.max_rows and (most := self.max_cells // width) < self.max_rows:
            return replace(found, max_rows=most, limit_name=f"max_predict_cells, at {width} a row")
        return found

    def of_rows_with(self, names: Iterable[str]) -> "RowSpec":
        found, names = self, list(names)
        if absent := [c for c in self.features if c.optional and not match_names([c.name], names)]:
            features = [column for column in self.features if column not in absent]
            found = replace(found, features=features, absent=absent)
        if self.optional is not None and match_names([self.optional.name], names):
            found = replace(found, features=[*found.features, self.optional], optional=None)
        if more := [name for name in match_names(self.may_keep, names) if name not in self.keep]:
            found = replace(found, keep=[*self.keep, *more], may_keep=())
        return found

    def names_by_position(self, n_fields: int) -> list[str]:
        """Of rows with no header: every column's, or if they are fewer, all but the optional."""
        optional = {c.name for c in (*self.features, *self.absent) if c.optional}
        names = [column.name for column in self.columns]
        return names if n_fields >= len(names) else [n for n in names if n not in optional]

    def table(self, values: dict[str, Values], n_rows: int, warnings: list[str]) -> Table:
        blanks = {column.name: all_missing(column, n_rows) for column in self.absent}
        return Table(self.columns, values | blanks, n_rows, warnings)


def match_fields(
    fields: list[str], has_names: bool, spec: RowSpec, warnings: list[str]
) -> dict[str, str]:
    if has_names:
        return find_columns(set(fields), spec)
    names = spec.names_by_position(len(fields))
    if len(fields) != len(names):
        raise RowsError(
            f"The file's first row names none of the model's features "
            f"({listing(column.name for column in spec.features)}). Add a header; or send all "
            f"{len(spec.columns)} columns of the training file in their order, not {len(fields)}."
        )
    if fields != names:
        warnings.append("The file has no header, so its columns were matched by position.")
    positions = dict(zip(names, fields, strict=True))
    return {name: positions[key] for name, key in find_columns(set(names), spec).items()}


def find_columns(present: set[str], spec: RowSpec) -> dict[str, str]:
    features = [column.name for column in spec.features]
    # Every training column takes its own name first, so that `A` cannot stand in for `a`.
    others = [column.name for column in spec.columns if column.name in present]
    keys = match_names(dict.fromkeys([*features, *spec.keep, *others]), present)
    if spec.target is not None and spec.target not in keys:
        raise RowsError(f"The rows lack the target {quote(spec.target)}. Add its true values.")
    if absent := [name for name in features if name not in keys]:
        raise RowsError(
            f"Every row, from row 1, lacks the feature {listing(absent, 20)}. Add it; null or an "
            "empty cell will do where the value is not known."
        )
    if absent := [name for name in spec.keep if name not in keys]:
        raise RowsError(
            f"`{spec.keep_option}` names {listing(absent)}, which the rows do not have."
        )
    return {name: keys[name] for name in (*features, *spec.keep)}


def check_count(n_rows: int, expected: RowSpec) -> None:
    if expected.max_rows is not None and n_rows > expected.max_rows:
        raise LimitError(
            f"There are over {expected.max_rows} rows ({expected.limit_name}). {expected.remedy}"
        )
