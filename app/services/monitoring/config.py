from pydantic import Field

from ptarl_core.base import Record


class MonitorConfig(Record):
    id_column: str | None = Field(None, min_length=1, max_length=1000)
    """The column that names each row, by which its label comes later. It need not be a feature."""
    sample_rate: float = Field(1, gt=0, le=1)
    """The share of the rows to log."""
    retention_days: float = Field(30, gt=0, le=3660)
    """How long a row is kept."""
