"""Loads the columns of a file that a training run needs."""

from typing import IO

from ptarl_core.preprocessing.plan import DataConfig
from ptarl_core.tables.options import ReadOptions
from ptarl_core.tables.reader import load_table, retype
from ptarl_core.tables.schema import TableInfo
from ptarl_core.tables.table import Table


def load_for_training(
    file: IO[bytes], info: TableInfo, options: ReadOptions, config: DataConfig, *, features: bool
) -> Table:
    """Without `features`, only the columns that settle the task and the split."""
    config.check_names([column.name for column in info.columns])
    types = dict(config.column_types)
    for column in info.columns:
        if column.name == config.weight_column or (
            column.name == config.target and column.type == "identifier" and column.integer
        ):
            types.setdefault(column.name, "numeric")  # whatever it looks like, it is a quantity
    finite = (config.target, config.weight_column)
    columns = retype(file, info, options, types)
    columns = [c.without_infinities() if c.name in finite else c for c in columns]
    profiles = [
        p.model_copy(update={"type": c.type}) for p, c in zip(info.columns, columns, strict=True)
    ]
    names = config.needed_columns(profiles, info.n_rows) if features else config.deciding_columns()
    return load_table(file, info, columns, names)
