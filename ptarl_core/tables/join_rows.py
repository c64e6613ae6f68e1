"""Which rows a join keeps: each id's newest, and those that its parts share only once."""

from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from ptarl_core.errors import ConfigError, counted, listing, quote, suggestion
from ptarl_core.tables import overlap
from ptarl_core.tables.duplicates import Hashes, mix_in
from ptarl_core.tables.files.names import match_names
from ptarl_core.tables.polling import poll
from ptarl_core.tables.profiling import identifiers as names
from ptarl_core.tables.schema import Column, TableInfo
from ptarl_core.tables.table import Table, is_missing

Reader = Callable[[], Iterator[Table]]
"""Gives a part's rows from the start."""

_FEWEST_TO_JUDGE = 10
_MOST_STARTS, _MANY_REPLACED = 30, 0.1


class Kept(NamedTuple):
    masks: list[np.ndarray]
    """For each part."""
    warnings: list[str]
    corrections: Container[int] = ()
    """The parts that replace many rows. What they add was chosen by having changed, not by age."""

    @classmethod
    def all_of(cls, sizes: Iterable[int]) -> "Kept":
        return cls([np.ones(size, bool) for size in sizes], [])

    def tables(self, parts: Sequence[Reader]) -> Iterator[Table]:
        for read, mask in zip(parts, self.masks, strict=True):
            start = 0
            for table in read():
                if len(rows := np.flatnonzero(mask[start : (start := start + table.n_rows)])):
                    yield table if len(rows) == table.n_rows else table.take(rows)

    def facts(self, infos: list[TableInfo]) -> dict[str, Any]:
        """As fields of the join's info. `infos` are its parts'."""
        starts, n_rows = set(), 0
        for number, (info, mask) in enumerate(zip(infos, self.masks, strict=True)):
            if number not in self.corrections:
                starts |= {n_rows + int(mask[:at].sum()) for at in (0, *info.part_starts)}
            n_rows += int(mask.sum())
        return {
            "n_dropped_rows": sum(map(len, self.masks)) - n_rows,
            "n_new_rows": int(self.masks[-1].sum()),
            "part_starts": sorted(starts - {0, n_rows})[-_MOST_STARTS:],
        }


def choose_rows(
    columns: list[Column], parts: Sequence[Reader], id_column: str | None, monitors_ids: list[str]
) -> Kept:
    """Later parts are newer. Unless it is the `id_column`, an id has a row for each time, and names
    no row if a part repeats it."""
    is_forced, known = id_column is not None, [column.name for column in columns]
    ids = match_names(monitors_ids if id_column is None else [id_column], known).values()
    if id_column is not None and not ids:
        hint = suggestion(id_column, known)
        raise ConfigError(f"`id_column`: the join has no column {quote(id_column)}. {hint}")
    heads = [next(read()).take(slice(overlap.SAMPLE_ROWS)).compact() for read in parts]
    named = [c for c in columns if names.is_named_as_id(c.name)]
    unique = [c for c in columns if c.type == "identifier" and not names.is_named_as_index(c.name)]
    named += [] if any(c in unique for c in named) else unique
    counters = [c for c in named if not ids and _counts_rows(c, columns, heads)]
    key = [c for c in columns if c.name in ids] or [c for c in named if c not in counters]
    times = [c for c in columns if key and not is_forced and _tells_when(c, heads) and c not in key]
    compared = [
        c
        for c in columns
        if c in (*key, *times)
        or not (c.optional or c in counters or (c.type == "identifier" and c not in unique))
    ]
    hashed = [_hashes(read(), compared, key, times) for read in parts]
    is_keyed = is_forced or all(_n_distinct(k[k > 0]) == _n_distinct(x[k > 0]) for x, k in hashed)
    chance = min(overlap.twin_chance(head.values[c.name] for c in compared) for head in heads)

    rows, keys = map(np.concatenate, zip(*hashed, strict=True))
    ends = np.cumsum([len(x) for x, _ in hashed])
    is_kept, n_shared, corrections = np.ones(len(rows), bool), 0, []
    for number, (later, later_keys) in enumerate(hashed[1:], 1):
        poll()
        start = ends[number - 1]
        is_new = _shared(rows[:start][is_kept[:start]], later, chance) < 0
        is_kept[start : start + len(later)], n_shared = is_new, n_shared + int((~is_new).sum())
        if is_keyed:
            is_named = np.isin(keys[:start], later_keys[later_keys > 0])
            is_replaced = is_kept[:start] & is_named & ~np.isin(rows[:start], later)
            is_kept[:start] &= ~is_replaced
            corrections += [number] * bool(is_replaced.sum() > _MANY_REPLACED * is_new.sum())

    n_replaced = int((~is_kept).sum()) - n_shared
    dropped = {
        "that an earlier dataset has too": n_shared,
        f"for a newer one with the same {listing(c.name for c in key + times)}": n_replaced,
    }
    warnings = [f"The join dropped {counted(n, 'row')} {why}." for why, n in dropped.items() if n]
    warnings += [
        f"Column {quote(column.name)} starts again in another dataset, with other rows, so it was "
        "taken for a row number. If it is an id, name it in `id_column`."
        for column in counters
    ]
    return Kept(np.split(is_kept, ends[:-1]), warnings, corrections)


def _shared(earlier: Hashes, later: Hashes, chance: float) -> np.ndarray:
    if not overlap.twins_are_copies(earlier, later, chance):
        if (run := overlap.shared_run(earlier, later)) is not None:
            return run
        if not overlap.share_rows(earlier, later):
            return np.full(len(later), -1)
    return overlap.paired(earlier, later)


def _tells_when(column: Column, heads: list[Table]) -> bool:
    """The time of an edit does not: a row that is edited is the same row."""
    is_whole = column.type != "numeric" or column.integer
    is_time = column.type == "datetime" or (is_whole and names.is_named_as_period(column.name))
    is_filled = not any(is_missing(head.values[column.name]).all() for head in heads)
    return is_time and is_filled and not names.is_named_as_edit(column.name)


def _counts_rows(column: Column, columns: list[Column], heads: list[Table]) -> bool:
    """Whether two parts start with the same run of it, in rows that have nothing in common."""
    for pair in combinations(heads, 2):
        n = min(head.n_rows for head in pair)
        starts = [head.take(slice(n)) for head in pair]
        one, other = (_hash(x, [column]) for x in starts)
        if n >= _FEWEST_TO_JUDGE and np.array_equal(one, other):
            cells = ([_hash(x, [c]) for x in starts] for c in columns if c != column)
            # A column that stays with its id agrees in most of the rows in which it could differ.
            if not any((a != b).sum() < (a != np.roll(b, n // 2)).sum() / 2 for a, b in cells):
                return True
    return False


def _hashes(
    tables: Iterable[Table], compared: list[Column], key: list[Column], times: list[Column]
) -> tuple[Hashes, Hashes]:
    """Of each row, and of its key: 0 if it has no id."""
    rows, keys = [], []
    for table in tables:
        has_id = np.any([~is_missing(table.values[column.name]) for column in key], axis=0)
        rows.append(_hash(table, compared))
        keys.append(_hash(table, key + times) * has_id)
    return np.concatenate(rows), np.concatenate(keys)


def _hash(table: Table, columns: list[Column]) -> Hashes:
    hashes = np.zeros(table.n_rows, np.uint64)
    for column in columns:
        poll()
        mix_in(hashes, table.values[column.name], column)
    return hashes


def _n_distinct(hashes: Hashes) -> int:
    return len(np.unique(hashes))
