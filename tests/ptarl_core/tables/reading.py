from contextlib import suppress
from dataclasses import dataclass

from ptarl_core.errors import RowsError
from ptarl_core.tables import RowSpec, plain_table, rows_from_json
from ptarl_core.tables.cells.conversion import shown_cells
from ptarl_core.tables.options import ReadOptions
from ptarl_core.tables.plain_cells import plain_reader
from ptarl_core.tables.reader import inspect_table, read_page
from ptarl_core.tables.schema import TableInfo
from tests.toys import as_file


@dataclass
class Read:
    info: TableInfo
    rows: list[dict]

    @property
    def warnings(self):
        return " ".join(self.info.warnings)

    def column(self, name):
        return next(column for column in self.info.columns if column.name == name)

    def cells(self, name):
        return [row[name] for row in self.rows]


def read(content, limits=None, column_types=None, **options):
    file = as_file(content)
    info = inspect_table(file, ReadOptions(**options), limits, column_types)
    stored = TableInfo.model_validate_json(info.model_dump_json())
    rows = read_page(file, stored, 0, info.n_rows)
    assert len(rows) == info.n_rows
    for column in info.columns:
        assert column.n_missing == sum(row[column.name] is None for row in rows), column.name
    return Read(info, rows)


def read_column(cells, delimiter="\t", **options):
    """As column `x`, beside one that keeps rows with an empty cell from being blank."""
    lines = [f"x{delimiter}other", *(f"{cell}{delimiter}o" for cell in cells)]
    return read("\n".join(lines), **options)


def sent(column, cells):
    """As a model with this column understands them. The quick way must agree, or give up."""

    def shown(table):
        return shown_cells(table.values[column.name], column)

    def rows(cells):
        return [{column.name: cell} for cell in cells]

    quick = {}
    for place, cell in enumerate(cells):
        with suppress(ValueError):
            quick[place] = plain_reader(column)(cell)
    try:
        found = shown(rows_from_json(rows(cells), RowSpec([column], [column])).table)
    except RowsError:
        assert len(quick) < len(cells)
        raise
    assert shown(plain_table(rows(quick.values()), [column])) == [found[i] for i in quick]
    return found
