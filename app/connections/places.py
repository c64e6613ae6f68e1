"""A connection as the operator gives it, and the places in one that a request may name."""

import hashlib
import logging
from itertools import chain
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, PositiveFloat, SecretStr, model_validator
from sqlalchemy import exc, make_url

from app.errors import ConflictError, ServiceError, TooLargeError
from app.store import actors
from ptarl_core.base import Record, first_line
from ptarl_core.errors import quote
from ptarl_core.tables import ReadOptions

log = logging.getLogger(__name__)


class ConnectionFailedError(ServiceError):
    status, code = 502, "connection_failed"


class NoRowsError(ServiceError):
    status, code = 422, "no_rows"


def check_size(n_bytes: int, most: int) -> None:
    if n_bytes > most:
        raise TooLargeError(
            f"The source is over the limit of {most} bytes (max_upload_bytes). Import a part of "
            "it, or raise the limit."
        )


class ConnectionSettings(Record):
    url: SecretStr
    write: bool = False
    projects: list[str] = [actors.DEFAULT_PROJECT]
    timeout_s: PositiveFloat = Field(900, le=86_400)
    endpoint: str | None = Field(None, pattern=r"^https?://[^/@?#\s]+/?$")
    region: str = Field("us-east-1", pattern=r"^[\w-]+$")
    access_key_id: SecretStr | None = Field(None, min_length=1)
    secret_access_key: SecretStr | None = Field(None, min_length=1)

    @property
    def kind(self) -> str:
        scheme = self.url.get_secret_value().partition(":")[0].partition("+")[0]
        return "postgresql" if scheme == "postgres" else scheme

    @model_validator(mode="after")
    def _check(self) -> Self:
        """No message may quote the URL."""
        try:
            url = make_url(self.url.get_secret_value())
        except (exc.ArgumentError, ValueError):
            raise ValueError(
                "`url` must look like postgresql://USER:PASSWORD@HOST/NAME or s3://BUCKET/PREFIX"
            ) from None
        if self.kind == "s3":
            if url.username or url.query or not url.host:
                raise ValueError("`url` must be s3://BUCKET/PREFIX, with the keys beside it")
            if (self.access_key_id is None) != (self.secret_access_key is None):
                raise ValueError("give both `access_key_id` and `secret_access_key`, or neither")
        elif url.password and "@" in f"{url.host}{url.database}{url.query}":
            raise ValueError("`url` has a second @, which in a password must be written %40")
        return self

    def unreachable(self, name: str, error: BaseException) -> ConnectionFailedError:
        """The cause names hosts and users, so it goes only to the log."""
        url, cause = make_url(self.url.get_secret_value()), first_line(error)
        keys = (
            key.get_secret_value() for key in (self.access_key_id, self.secret_access_key) if key
        )
        for secret in filter(None, (url.password, *chain(*url.normalized_query.values()), *keys)):
            cause = cause.replace(secret, "***")
        log.warning("Connection %s failed: %s", quote(name), cause)
        return ConnectionFailedError(
            f"Connection {quote(name)} cannot be reached, or refuses access. The worker's log has "
            "the cause."
        )


def _check_table(table: str) -> str:
    if not table.isprintable() or not all(table.split(".", 1)):
        raise ValueError("give a table's name, or SCHEMA.NAME")
    return table


def _check_path(path: str) -> str:
    steps = set(path.removesuffix("/").split("/"))
    if not path.isprintable() or "\\" in path or steps & {"", ".", ".."}:
        raise ValueError("give a path inside the connection's prefix, with no `..` or leading /")
    return path


class Place(Record):
    connection: str
    """One of GET /v1/connections."""
    table: Annotated[str, Field(max_length=256), AfterValidator(_check_table)] | None = None
    """`NAME` or `SCHEMA.NAME`, in the database's own upper and lower case, with no quotes."""
    path: Annotated[str, Field(max_length=900), AfterValidator(_check_path)] | None = None
    """In a bucket, after the connection's prefix."""


class Source(Place):
    """One of `table`, `query` and `path`. A path is a file, or a folder of Parquet files."""

    query: str | None = Field(None, pattern=r"^[^\x00]+$")
    """One SELECT, which runs in a read-only transaction."""
    read: ReadOptions | None = None
    """The options of an upload."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if [self.table, self.query, self.path].count(None) != 2:
            raise ValueError("give one of `table`, `query` and `path`")
        return self

    def default_name(self) -> str:
        return self.table or (self.path or self.connection).removesuffix("/").rpartition("/")[2]


class Destination(Place):
    """A `table`, or a `path` that ends in .parquet or .csv."""

    mode: Literal["replace", "append"] | None = None
    """For a table or file that is there. If left out, only one that ptarl made is replaced."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.table is None) == (self.path is None):
            raise ValueError("give one of `table` and `path`")
        if self.path and not self.path.endswith((".parquet", ".csv")):
            raise ValueError("`path` must end in .parquet or .csv")
        if self.path and self.mode == "append":
            raise ValueError("only a table can be appended to")
        return self

    def mark(self) -> str:
        """Left on what ptarl makes. That of a renamed archive, or another project's, differs."""
        name = self.table.split(".", 1)[-1] if self.table else self.path
        digest = hashlib.sha256(f"{actors.project()}/{name}".encode()).hexdigest()
        return f"made_by_ptarl_{digest[:12]}"

    def taken(self) -> ConflictError:
        return ConflictError(
            f"{quote(self.table or self.path)} is there already, and was not made to be replaced. "
            f"Choose another name, or set `mode` to replace{' or append' if self.table else ''}."
        )
