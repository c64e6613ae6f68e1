from datetime import datetime
from typing import Literal, Self

from pydantic import ConfigDict, Field, model_validator

from app.store import tables
from app.store.datasets import MAX_NAME_LENGTH
from ptarl_core.base import Record
from ptarl_core.tables import Cell, ColumnType, ReadOptions, TableInfo


class UploadQuery(ReadOptions):
    name: str | None = Field(None, max_length=MAX_NAME_LENGTH)
    """The default is the file's name; for the example below, `iris.csv`."""


class RereadRequest(ReadOptions):
    """An option that is left out stays as the dataset has it, and null has it guessed."""

    model_config = ConfigDict(json_schema_extra={"example": {"missing_values": ["-999"]}})

    name: str | None = Field(None, max_length=MAX_NAME_LENGTH)
    """The default is the dataset's."""
    column_types: dict[str, ColumnType] | None = None
    """Types to use in place of the guessed ones."""


class JoinRequest(Record):
    model_config = ConfigDict(json_schema_extra={"example": {"dataset_ids": ["iris.csv"] * 2}})

    dataset_ids: list[str] = Field(min_length=2, max_length=100)
    """Ids; or names, for the newest that has each. Later ones count as newer."""
    name: str | None = Field(None, max_length=MAX_NAME_LENGTH)
    columns: Literal["same", "shared"] = "same"
    """`same` refuses datasets whose columns differ, and `shared` keeps those that all have."""
    id_column: str | None = None
    """Keep only the newest dataset's rows of each of its values. If left out, the id is guessed."""
    keep_all: bool = False
    """Drop no row, even where the datasets overlap."""

    @model_validator(mode="after")
    def _one_meaning(self) -> Self:
        if self.keep_all and self.id_column is not None:
            raise ValueError("Give only one of `id_column` and `keep_all`.")
        return self


class Dataset(TableInfo):
    id: str
    name: str
    created_at: datetime
    n_bytes: int
    sha256: str

    @classmethod
    def of(cls, row: tables.DatasetRow) -> "Dataset":
        stored = cls.model_fields.keys() - TableInfo.model_fields.keys()
        return cls(**row.info, **{name: getattr(row, name) for name in stored})


class RowsQuery(Record):
    offset: int = Field(0, ge=0)
    limit: int = Field(100, ge=1, le=10_000)


class Rows(Record):
    rows: list[dict[str, Cell]]
