"""Puts tables end to end. Each is read by its own rules, if those give the same kind of value."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO, Any

from ptarl_core.errors import ConfigError, RowsError, listing, quote
from ptarl_core.tables.cells.infinities import INFINITE
from ptarl_core.tables.files.names import match_names
from ptarl_core.tables.reader import read_tables
from ptarl_core.tables.schema import READING_VERSION, SECONDS, Column, ColumnProfile, TableInfo
from ptarl_core.tables.table import Table, all_missing

_RESCALING_UNITS = ("%", SECONDS)  # a bare 0.4 may be 40%, and a bare 90 minutes


@dataclass(frozen=True)
class JoinPart:
    name: str
    info: TableInfo
    rules: dict[str, Column]
    """For each column of the join, how to read this part's."""
    absent: list[str]
    """The optional columns that it lacks."""

    def tables(self, file: IO[bytes]) -> Iterator[Table]:
        columns = [rule for rule in self.rules.values() if rule.name not in self.absent]
        try:
            for table in read_tables(file, self.info, columns):
                values = {
                    name: table.values.get(rule.name, all_missing(rule, table.n_rows))
                    for name, rule in self.rules.items()
                }
                yield Table([], values, table.n_rows)
        except RowsError as error:
            raise RowsError(f"In dataset {quote(self.name)}: {error}") from None


def plan_join(
    infos: list[TableInfo], names: list[str], *, only_shared: bool
) -> tuple[list[Column], list[JoinPart], list[str]]:
    """The join's columns, its parts, and warnings. The first part with values names the type."""
    optional = {c.name: c for info in infos for c in info.columns if c.optional}
    parts = [_part(name, info, optional) for name, info in zip(names, infos, strict=True)]
    matches, warnings = _shared_columns([part.info for part in parts], names, only_shared)
    columns = []
    for name, profiles in matches.items():
        pairs = list(zip(parts, profiles, strict=True))
        filled = [(p, c) for p, c in pairs if c.n_missing < p.info.n_rows] or pairs
        (first_part, first), *later = filled
        column = first.rules()
        if column.type == "numeric" and column.unit is None:
            units = (c.unit for _, c in later if c.unit not in (None, *_RESCALING_UNITS))
            column = column.model_copy(update={"unit": next(units, None)})
        for part, profile in pairs:
            rule = _rules(profile, part, column, first_part, warnings)
            part.rules[name] = rule.model_copy(update={"infinities": None})  # the join has its own
        rules = [part.rules[name] for part, _ in filled]
        shared = {"name": name, "optional": any(c.optional for c in profiles)}
        columns.append(column.model_copy(update=shared | _shared_spelling(rules)))
        if shared["optional"]:
            continue  # a monitor keeps such cells as they were sent
        if len({c.type if c.is_quantity else "" for _, c in filled}) > 1:
            warnings.append(
                f"Column {quote(name)} is not of one type in the datasets. It was read as "
                f"{column.type}, as in the first."
            )
        elif column.unit and any(c.unit is None for _, c in filled):
            warnings.append(
                f"Column {quote(name)} has numbers with and without {quote(column.unit)}. Both "
                "are read as written."
            )
    return columns, parts, warnings


def _part(name: str, info: TableInfo, optional: dict[str, ColumnProfile]) -> JoinPart:
    """With an empty column for each optional one that it lacks."""
    found = match_names(optional, (column.name for column in info.columns))
    absent = [name for name in optional if name not in found]
    blanks = [optional[name].model_copy(update={"n_missing": info.n_rows}) for name in absent]
    return JoinPart(name, info.model_copy(update={"columns": [*info.columns, *blanks]}), {}, absent)


def _shared_columns(
    infos: list[TableInfo], names: list[str], only_shared: bool
) -> tuple[dict[str, list[ColumnProfile]], list[str]]:
    wanted = [column.name for column in infos[0].columns]
    matches = [match_names(wanted, (column.name for column in info.columns)) for info in infos]
    shared = {name: list[ColumnProfile]() for name in wanted if all(name in m for m in matches)}
    extras = []
    for dataset, info, found in zip(names, infos, matches, strict=True):
        unused = {column.name: column for column in info.columns}
        for name, profiles in shared.items():
            profiles.append(unused.pop(found[name]))
        extras += [f"{listing(unused)} of {quote(dataset)}"] if unused else []
    told = "; ".join(extras)
    if not shared or (extras and not only_shared):
        remedy = 'Set `columns` to "shared" to leave them out.' if shared else "None is left."
        raise ConfigError(f"Some columns are not in every dataset: {told}. {remedy}")
    return shared, [f"Left out, as not every dataset has them: {told}."] if extras else []


def _rules(
    profile: Column, part: JoinPart, joined: Column, first: JoinPart, warnings: list[str]
) -> Column:
    if not _is_alike(profile, joined):
        kept = {"name": profile.name, "missing_values": profile.missing_values}
        if profile.type == joined.type == "numeric":
            kept["decimal"] = profile.decimal
        return joined.model_copy(update=kept)
    option = "date_order" if joined.type == "datetime" else "decimal"
    rule = getattr(joined, option)
    is_shown = rule and (option == "date_order" or joined.grouped or not joined.integer)
    if not is_shown or rule == getattr(profile, option) or _guess(first, joined, option):
        return profile
    if not (guess := _guess(part, profile, option)) or (option != "decimal" and rule not in guess):
        return profile
    warnings.append(
        f"Column {quote(profile.name)} of {quote(part.name)} can be read in more than one way, so "
        f"it was read with {option} {quote(rule)}, as in {quote(first.name)}. If that is wrong, "
        f"read it again with `{option}` set, and join that."
    )
    return profile.model_copy(update={option: rule})


def _is_alike(column: Column, joined: Column) -> bool:
    if joined.type == "numeric":
        return column.type == "numeric" and column.unit in (None, joined.unit)
    is_time = column.resolution == "time"
    if joined.type == "datetime":
        return column.type == "datetime" and is_time == (joined.resolution == "time")
    return not column.is_quantity


def _guess(part: JoinPart, column: Column, option: str) -> str | None:
    """The upload's warning that the option was guessed, from where it gives the choices."""
    start, remedy = f"Column {quote(column.name)} ", f"; set `{option}` to "
    told = (w for w in part.info.warnings if w.startswith(start) and remedy in w)
    return next((warning.rpartition(remedy)[2] for warning in told), None)


def _shared_spelling(rules: list[Column]) -> dict[str, Any]:
    """Where the parts' dates differ in order, a model of the join must assume neither."""
    alike = [rule for rule in rules if rule.decimal == rules[0].decimal]
    orders = {rule.date_order for rule in rules} - {None}
    zones = {rule.zone for rule in rules}
    if len({rule.zone == "local" for rule in rules if rule.zone and rule.resolution != "date"}) > 1:
        raise ConfigError(
            f"Column {quote(rules[0].name)} has times with an offset from UTC in some datasets and "
            "without one in others, so they cannot be put on one clock. Write them all one way."
        )
    return {
        "zone": zones.pop() if len(zones) == 1 else None if zones & {None, "local"} else "mixed",
        "infinities": None,
        "reading_version": READING_VERSION,
        "missing_values": sorted(
            {
                marker
                for rule in alike
                for marker in rule.missing_values
                if marker.lower() not in INFINITE
            }
        ),
        "flags": sorted({flag for rule in rules for flag in rule.flags}),
        "grouped": any(rule.grouped for rule in alike),
        "date_order": orders.pop() if len(orders) == 1 else None,
    }
