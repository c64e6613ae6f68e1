"""What a caller holds, as a request's body that can be sent more than once."""

import io
import json
import math
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from decimal import Decimal
from pathlib import Path
from typing import IO, Any, NamedTuple, Protocol, TypeGuard

from ptarl_client.replies import Dataset

_DATASET_ID = re.compile("ds_[0-9a-f]{20}")


class Frame(Protocol):
    """A pandas DataFrame, told by its shape so that the types need no pandas."""

    @property
    def iloc(self) -> Any: ...


class PolarsFrame(Protocol):
    def to_arrow(self) -> Any: ...

    def to_dict(self) -> Any: ...


class ArrowTable(Protocol):
    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


File = str | os.PathLike[str] | bytes | IO[bytes]
Rows = File | Frame | PolarsFrame | ArrowTable | Iterable[Mapping[str, Any]]


class Body(NamedTuple):
    file: IO[bytes]
    media_type: str | None = None
    """With None, the service tells it by the content."""
    name: str | None = None


def is_frame(value: object) -> TypeGuard[Frame]:
    return isinstance(value, getattr(sys.modules.get("pandas"), "DataFrame", ()))


def is_polars(value: object) -> TypeGuard[PolarsFrame]:
    return isinstance(value, getattr(sys.modules.get("polars"), "DataFrame", ()))


def local_path(path: str | os.PathLike[str]) -> Path:
    return Path(os.path.expanduser(path))  # noqa: PTH111  # pathlib's refuses a name like `~$a.xlsx`


def dataset_id(data: Rows | Dataset) -> str | None:
    """Any other text is a path: a mistyped one must not pass for an earlier upload's name."""
    found = data.get("id") if isinstance(data, Mapping) and "n_rows" in data else data
    return found if isinstance(found, str) and _DATASET_ID.fullmatch(found) else None


@contextmanager
def opened(rows: Any, *, key: str | None = "rows") -> Iterator[Body]:
    """A list of rows is sent under `key`."""
    with ExitStack() as stack:

        def scratch() -> IO[bytes]:
            return stack.enter_context(tempfile.SpooledTemporaryFile(2**24))

        if dataset_id(rows):
            raise TypeError("Rows are needed here, not a stored dataset. `score` takes a dataset.")
        if isinstance(rows, str | os.PathLike):
            path = local_path(rows)
            file: IO[bytes] = stack.enter_context(path.open("rb"))
            if not file.seekable():  # a pipe could be sent only once
                shutil.copyfileobj(file, file := scratch())
            yield Body(file, name=os.fsencode(path.name).decode(errors="replace"))
        elif isinstance(rows, bytes):
            yield Body(io.BytesIO(rows))
        elif is_frame(rows) or hasattr(rows, "__arrow_c_stream__"):
            from ptarl_client.frames import write_parquet

            write_parquet(rows, file := scratch())
            yield Body(file)
        elif hasattr(rows, "read"):
            if isinstance(rows.read(0), str):
                raise TypeError('Open the file in binary mode, "rb", or pass its path.')
            shutil.copyfileobj(rows, file := scratch())
            yield Body(file)
        else:
            records = _records(rows)
            yield as_json({key: records} if key else records)


def as_json(document: Any) -> Body:
    text = json.dumps(plain(document), separators=(",", ":"))
    return Body(io.BytesIO(text.encode()), "application/json")


def _records(rows: Any) -> list[Any]:
    records = list(rows) if isinstance(rows, Iterable) and not isinstance(rows, Mapping) else [None]
    if not all(isinstance(row, Mapping) for row in records):
        raise TypeError(
            "Rows are a path, a file, a data frame or a list of dicts, not this "
            f"{type(rows).__name__}. One row is `[{{column: value}}]`."
        )
    return records


def plain(value: Any) -> Any:
    """As JSON can hold it. NumPy's and pandas' values are told without importing them."""
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | set):
        return list(map(plain, value))
    if str(value) in ("<NA>", "NaT", "NaN"):
        return None
    if isinstance(value, Decimal):  # as text, its point could pass for a thousands' mark
        return int(value) if value.is_finite() and value == int(value) else plain(float(value))
    if hasattr(value, "total_seconds"):
        return f"{value.total_seconds()} s"
    kind = getattr(getattr(value, "dtype", None), "kind", None)
    if kind in ("m", "M") and not value.shape:  # in nanoseconds, `tolist` would give a bare count
        return plain(value.astype(f"{kind}8[us]").item())
    if kind == "f" and not value.shape:  # `tolist` would make 0.1 of float32 0.10000000149
        return plain(float(str(value)))
    return plain(value.tolist()) if hasattr(value, "tolist") else str(value)
