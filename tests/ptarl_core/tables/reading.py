from dataclasses import dataclass

from ptarl_core.tables.options import ReadOptions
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
