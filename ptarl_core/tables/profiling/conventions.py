"""What the columns of one file have in common, which decides what one column alone cannot."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypeVar

from ptarl_core.tables.profiling.evidence import Evidence
from ptarl_core.tables.profiling.far_values import Extremes, shared_by
from ptarl_core.tables.profiling.tally import ParseTally
from ptarl_core.tables.schema import DateOrder, DecimalMark

K = TypeVar("K", DecimalMark, DateOrder)


@dataclass(frozen=True)
class Conventions:
    decimal: DecimalMark | None
    """The mark of every column that shows one."""
    date_order: DateOrder | None
    markers: frozenset[str]
    """The missing markers that stand among numbers."""
    delimiter: str | None
    """None for a format with typed values, whose numbers have a decimal point."""
    has_points: bool
    """Whether some column's numbers surely have decimal points."""
    far_values: frozenset[float]
    """Odd numbers that lie far from the others in several columns."""

    @classmethod
    def of(cls, columns: Iterable[Evidence], delimiter: str | None) -> "Conventions":
        decimals: set[DecimalMark] = set()
        orders: set[DateOrder] = set()
        markers: set[str] = set()
        extremes: list[Extremes] = []
        for evidence in columns:
            marks, dated = _flawless(evidence.numbers), _flawless(evidence.dates)
            extremes += [evidence.numbers[mark].extremes for mark in marks[:1]]
            if len(marks) == 1:
                decimals.update(marks)
            dated = [order for order in dated if order != "ymd"] or dated  # it fits by chance
            if len(dated) == 1 and evidence.dates[dated[0]].mattered:
                orders.update(dated)
            if marks or dated:
                markers |= evidence.markers
        orders = orders - {"ymd"} or orders
        return cls(
            has_points="." in decimals,
            far_values=shared_by(extremes),
            decimal="." if delimiter is None else decimals.pop() if len(decimals) == 1 else None,
            date_order=orders.pop() if len(orders) == 1 else None,
            markers=frozenset(markers),
            delimiter=delimiter,
        )


def best_ways(tallies: dict[K, ParseTally]) -> list[K]:
    """The ways of reading that failed least, among those that read anything."""
    useful = {key: tally for key, tally in tallies.items() if tally.n_read}
    fewest = min((tally.n_failed for tally in useful.values()), default=0)
    return [key for key, tally in useful.items() if tally.n_failed == fewest]


def _flawless(tallies: dict[K, ParseTally]) -> list[K]:
    return [key for key in best_ways(tallies) if not tallies[key].n_failed]
