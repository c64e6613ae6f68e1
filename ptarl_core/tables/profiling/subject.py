"""A column that is being typed: all that is known of it, and what there is to say."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ptarl_core.errors import counted, listing, quote
from ptarl_core.tables.cells.conversion import float_cell, to_floats
from ptarl_core.tables.cells.missing import marks_missing
from ptarl_core.tables.cells.text import trim
from ptarl_core.tables.profiling.conventions import Conventions
from ptarl_core.tables.profiling.identifiers import Place, is_named_as_code
from ptarl_core.tables.profiling.survey import Survey
from ptarl_core.tables.profiling.tally import MAX_STRAYS, ParseTally
from ptarl_core.tables.schema import READING_VERSION, CellOptions, Column, ColumnProfile, Declared
from ptarl_core.tables.table import Floats

MANY_VALUES = 20
_STRAY_SHARE = 0.03


@dataclass
class Subject:
    name: str
    survey: Survey
    conventions: Conventions
    given: CellOptions
    place: Place
    declared: Declared | None
    warnings: list[str] = field(default_factory=list)

    @property
    def is_forced(self) -> bool:
        return self.name in self.given.column_types

    @property
    def is_named_as_code(self) -> bool:
        return is_named_as_code(self.name)

    @cached_property
    def cells(self) -> pa.Array:
        """The tally's cells, trimmed, and null where they mean no value."""
        cells = trim(self.survey.cells())
        return pc.if_else(marks_missing(cells, self.given.missing_values or []), None, cells)

    @property
    def counts(self) -> np.ndarray:
        """How many rows each of `cells` stands for."""
        return np.asarray(self.survey.tally["n"].to_numpy())

    def warn(self, what: str) -> None:
        self.warnings.append(f"Column {quote(self.name)} {what}")

    def forgives_strays(self, found: ParseTally, what: str) -> bool:
        """A few odd cells among many different values are slips, and are read as missing."""
        if not found.n_failed:
            return True
        if self.is_forced:
            return False
        is_varied = len(self.survey.tally) > MANY_VALUES
        is_few = found.n_failed <= max(1, _STRAY_SHARE * found.n_read)
        if is_varied and is_few and len(found.strays) <= MAX_STRAYS:
            cells = counted(found.n_failed, "cell", "that is unlike its", "that are not")
            self.warn(
                f"has {cells} {what} ({listing(found.strays)}), read as missing. To keep them, "
                "make the column categorical in `column_types`."
            )
            return True
        is_mostly = found.n_read >= 3 * found.n_failed
        if (
            is_mostly
            and (is_varied or found.n_failed == 1 or what != "numbers")
            and not self.warnings
        ):
            self.warn(
                f"is mostly {what}, but {found.n_failed} cells are not "
                f"({listing(found.strays, 3)}), so it is read as text. If they mean no value, "
                "name them in `missing_values`."
            )
        return False

    def column(self, found: ParseTally, **rules: Any) -> Column:
        """Of numbers or dates."""
        markers = {*self.survey.evidence.markers, *found.strays, *(self.given.missing_values or [])}
        return Column(
            name=self.name, missing_values=sorted(markers), reading_version=READING_VERSION, **rules
        )

    def values(self, column: Column) -> Floats:
        """One for each of `cells`."""
        return to_floats(self.survey.cells(), column)

    def profile(
        self,
        column: Column,
        found: ParseTally,
        values: Floats,
        ends: tuple[float, float] | None = None,
    ) -> ColumnProfile:
        low, high = ends or (found.low, found.high)
        return ColumnProfile(
            **dict(column),
            n_missing=self.survey.n_rows - found.n_read,
            n_distinct=len(np.unique(values[~np.isnan(values)])),
            n_distinct_is_exact=self.survey.is_exact,
            min=float_cell(low, column),
            max=float_cell(high, column),
        )
