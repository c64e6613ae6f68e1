"""From a column's evidence to its type, rules and summary."""

import re
from collections import Counter
from typing import Any

import numpy as np

from ptarl_core.errors import ConfigError, listing, quote
from ptarl_core.tables.cells.conversion import float_cell, label_cell, to_floats
from ptarl_core.tables.cells.missing import CERTAIN, INFINITE
from ptarl_core.tables.profiling import identifiers
from ptarl_core.tables.profiling.conventions import Conventions, best_ways
from ptarl_core.tables.profiling.evidence import MAX_STRAYS, ParseTally
from ptarl_core.tables.profiling.survey import Survey
from ptarl_core.tables.schema import (
    Column,
    ColumnProfile,
    ColumnType,
    DateOrder,
    DecimalMark,
    Resolution,
    ValueCount,
)

_TOP_VALUES = 10
_STRAY_SHARE = 0.03
_MANY_VALUES = 20
_PLAIN_INTEGER = re.compile(r"-?[1-9][0-9]{0,14}|0")


class ColumnTyper:
    def __init__(
        self,
        name: str,
        survey: Survey,
        conventions: Conventions,
        *,
        given: list[str] | None,
        place: identifiers.Place,
    ) -> None:
        self.warnings: list[str] = []
        self._name, self._survey, self._conventions = name, survey, conventions
        self._evidence, self._given, self._place = survey.evidence, given, place

    def guess(self) -> ColumnProfile:
        return self._as_numbers(forced=False) or self._as_dates(forced=False) or self._as_text(None)

    def force(self, kind: ColumnType) -> ColumnProfile:
        if kind not in ("numeric", "datetime"):
            return self._as_text(kind)
        profile = (self._as_numbers if kind == "numeric" else self._as_dates)(forced=True)
        if profile is None:
            ways = (self._evidence.numbers if kind == "numeric" else self._evidence.dates).values()
            best = min(ways, key=lambda tally: tally.n_failed)
            held = listing(best.strays or best.units, 3) or "no such values"
            raise ConfigError(
                f"`column_types`: column {quote(self._name)} cannot be {kind}, for it holds {held}."
                " To read a cell as no value, upload the file with it in `missing_values`."
            )
        return profile

    def _as_numbers(self, *, forced: bool) -> ColumnProfile | None:
        marks = best_ways(self._evidence.numbers)
        if not marks:
            return None
        mark = self._likeliest_mark(marks)
        found = self._evidence.numbers[mark]
        units = found.units - {""}
        is_code = found.is_whole and (found.is_padded or 2 * found.n_codes > found.n_read)
        if len(units) > 1 and not found.n_failed and not forced:
            self._warn(f"mixes units ({listing(sorted(units))}), so it is not read as numbers.")
        if len(units) > 1 or (is_code and not forced):
            return None
        if not self._forgive_strays(found, "numbers", forced):
            return None
        if len(marks) > 1 and self._conventions.decimal is None:
            self._warn_of_mark(mark)
        if units and "" in found.units:
            self._warn(f"has numbers with and without {listing(units)}. Both are read as written.")
        if infinite := sorted(m for m in self._evidence.markers if m.lower() in INFINITE):
            self._warn(f"holds {listing(infinite)}, read as missing.")
        profile = self._of_floats(
            found,
            type="numeric",
            decimal=mark,
            grouped=found.mattered,
            unit=next(iter(units), None),
            integer=found.is_whole and not found.n_codes,
        )
        if "date" in self._name.lower() and 20_000 < found.low <= found.high < 60_000:
            self._warn("may hold a spreadsheet's day numbers. If so, save it with real dates.")
        is_bare = profile.integer and not (profile.grouped or profile.unit or found.n_failed)
        if is_bare and not forced and self._numbers_identify(profile, found):
            return self._as_text("identifier")
        return profile

    def _numbers_identify(self, profile: ColumnProfile, found: ParseTally) -> bool:
        n_tallied = int(self._survey.tally["n"].to_numpy().sum())
        n_known = found.n_read if self._survey.is_exact else n_tallied
        counts_rows = found.low in (0, 1) and found.high - found.low + 1 == self._survey.n_rows
        return identifiers.numbers_identify(
            self._name, self._place, profile.n_distinct, n_known, counts_rows=counts_rows
        )

    def _likeliest_mark(self, marks: list[DecimalMark]) -> DecimalMark:
        if len(marks) == 1:
            return marks[0]
        # Between semicolons, a comma in a number is most likely its decimal mark.
        has_commas = self._evidence.numbers["."].mattered
        return self._conventions.decimal or (
            "," if has_commas and self._conventions.delimiter == ";" else "."
        )

    def _warn_of_mark(self, mark: DecimalMark) -> None:
        point, comma = self._evidence.numbers["."], self._evidence.numbers[","]
        if (point.low, point.high) == (comma.low, comma.high) and point.is_whole == comma.is_whole:
            return
        if point.mattered or self._conventions.delimiter != ",":
            example = "1,234" if point.mattered else "1.234"
            self._warn(
                f"has numbers like {example}, which can be read two ways. {quote(mark)} was taken "
                "as the decimal mark; set `decimal` to settle it."
            )

    def _as_dates(self, *, forced: bool) -> ColumnProfile | None:
        orders = best_ways(self._evidence.dates)
        if not orders or (
            not forced and any(not c.n_failed for c in self._evidence.numbers.values())
        ):
            return None
        european = self._conventions.decimal == "," or self._conventions.delimiter == ";"
        dotted = any("." in (cell or "")[:3] for cell in self._survey.cells()[:3].to_pylist())
        usual: DateOrder = self._conventions.date_order or ("dmy" if european or dotted else "mdy")
        order = usual if usual in orders else orders[0]
        found = self._evidence.dates[order]
        if 0 < found.n_times < found.n_read or not self._forgive_strays(found, "dates", forced):
            return None
        if len(orders) > 1 and found.mattered and self._conventions.date_order is None:
            self._warn(
                f"has dates like 01/02/2024, which can be read two ways. The order {order} was "
                "taken; set `date_order` to dmy or mdy to settle it."
            )
        resolution: Resolution = (
            "time" if found.n_times else "date" if found.is_whole else "datetime"
        )
        return self._of_floats(
            found,
            type="datetime",
            date_order=order if found.mattered else None,
            resolution=resolution,
        )

    def _forgive_strays(self, found: ParseTally, what: str, forced: bool) -> bool:
        """A few odd cells among many different values are slips, and are read as missing."""
        if not found.n_failed:
            return True
        if forced:
            return False
        is_varied = len(self._survey.tally) > _MANY_VALUES
        is_few = found.n_failed <= max(1, _STRAY_SHARE * found.n_read)
        if is_varied and is_few and len(found.strays) <= MAX_STRAYS:
            self._warn(
                f"has {found.n_failed} cells that are not {what} ({listing(found.strays)}), read "
                "as missing. To keep them, make the column categorical in `column_types`."
            )
            return True
        if found.n_read >= 3 * found.n_failed and (
            is_varied or found.n_failed == 1 or what == "dates"
        ):
            self._warn(
                f"is mostly {what}, but {found.n_failed} cells are not "
                f"({listing(found.strays, 3)}), so it is read as text. If they mean no value, "
                "name them in `missing_values`."
            )
        return False

    def _of_floats(self, found: ParseTally, **rules: Any) -> ColumnProfile:
        evidence = self._evidence
        markers = sorted({*evidence.markers, *found.strays, *(self._given or [])})
        column = Column(name=self._name, missing_values=markers, **rules)
        values = to_floats(self._survey.cells(), column)
        return ColumnProfile(
            **dict(column),
            n_missing=self._survey.n_rows - found.n_read,
            n_distinct=len(np.unique(values[~np.isnan(values)])),
            n_distinct_is_exact=self._survey.is_exact,
            min=float_cell(found.low, column),
            max=float_cell(found.high, column),
        )

    def _as_text(self, kind: ColumnType | None) -> ColumnProfile:
        survey, labels = self._survey, self._survey.labels()
        markers = self._given if self._given is not None else self._markers_among_text(labels)
        n_missing = sum(labels.pop(marker, 0) for marker in ("", *markers))
        if not survey.is_exact:
            counts = self._evidence.marker_counts
            n_missing = self._evidence.n_empty + sum(counts[marker] for marker in markers)
        is_known = bool(labels) and survey.is_exact
        is_number = any(not c.n_failed and c.is_whole for c in self._evidence.numbers.values())
        column = Column(
            name=self._name,
            type=kind or identifiers.type_of_text(self._name, self._place, labels),
            missing_values=sorted(markers),
            boolean=is_known and all(label.lower() in ("true", "false") for label in labels),
            integer=is_known and is_number and all(map(_PLAIN_INTEGER.fullmatch, labels)),
        )
        top = sorted(labels.items(), key=lambda item: (-item[1], item[0]))[:_TOP_VALUES]
        if column.type == "categorical" and not kind:
            self._warn_of_near_twins(labels, column)
        return ColumnProfile(
            **dict(column),
            n_missing=n_missing,
            n_distinct=len(labels),
            n_distinct_is_exact=survey.is_exact,
            top_values=[
                ValueCount(value=label_cell(label[:200], column), count=count)
                for label, count in top
                if column.type == "categorical"
            ],
        )

    def _markers_among_text(self, labels: Counter[str]) -> list[str]:
        """NA is a category, unless this file writes it for no value and nothing says otherwise."""
        seen = self._evidence.markers
        others = [label for label in labels if label and label not in seen]
        if not others:
            return sorted(seen)
        is_numbers = any(c.n_read and not c.n_failed for c in self._evidence.numbers.values())
        is_codes = all(len(label) == 2 and label.isupper() for label in others)  # NA: Namibia
        habitual = self._conventions.markers & {"NA", "N/A", "n/a", "None", "."}
        trusted = seen if is_numbers else set() if is_codes or labels[""] else habitual
        # Nan and Null are names; NaN and NULL are not.
        return sorted(
            m
            for m in seen
            if m in trusted or (m.lower() in CERTAIN and not m.istitle()) or m == "\\N"
        )

    def _warn_of_near_twins(self, labels: Counter[str], column: Column) -> None:
        first: dict[str, str] = {}
        for label in () if column.boolean else labels:
            twin = first.setdefault(identifiers.loosely(label), label)
            if twin != label and len(label) > 2:
                self._warn(f"has both {quote(twin)} and {quote(label)}, kept as two categories.")
                return

    def _warn(self, what: str) -> None:
        self.warnings.append(f"Column {quote(self._name)} {what}")
