"""Arguments and options that several commands take."""

import json
import os
from collections.abc import Callable, Container, Iterable
from pathlib import Path
from typing import Annotated, Any, TypeVar

import typer

from app.cli.terminal import tell
from ptarl_client import ClientError
from ptarl_client.bodies import dataset_id

T = TypeVar("T")

# The client's own parameters, which an option of the same name would collide with.
_RESERVED = {"self", "data", "dataset", "destination", "read", "ref", "rows"}


def check_table(text: str | None) -> str | None:
    if text is None or dataset_id(text):
        return text
    if not Path(text).exists():
        raise typer.BadParameter(f"File {text!r} does not exist. For a dataset, give its id.")
    if Path(text).is_dir():
        raise typer.BadParameter(f"File {text!r} is a directory.")
    if not os.access(text, os.R_OK):
        raise typer.BadParameter(f"File {text!r} is not readable.")
    return text


File = Annotated[Path, typer.Argument(exists=True, dir_okay=False)]
Table = Annotated[str, typer.Argument(callback=check_table, help="Or a stored dataset's id.")]
Ref = Annotated[str, typer.Argument(help="An id, name, name:version or name@alias.")]
Name = Annotated[str, typer.Argument(help="A model's name.")]
Read = Annotated[
    list[str] | None,
    typer.Option(metavar="OPTION=VALUE", help="How to read the file, such as delimiter=tab."),
]
Destination = Annotated[Path | None, typer.Option("--output", "-o", help="[default: stdout]")]
NoWait = Annotated[bool, typer.Option("--no-wait", help="Print the job's id, and leave it to run.")]
Limit = Annotated[int, typer.Option(min=0, help="The most to list, the newest first; 0 for all.")]
DEFAULT_LIMIT = 50


def newest(fetch: Callable[..., list[T]], limit: int, *arguments: Any, **filters: Any) -> list[T]:
    """Says so if --limit left some out."""
    items = fetch(*arguments, limit=limit + 1 if limit else None, **filters)
    if 0 < limit < len(items):
        tell(f"These are the newest {limit}. --limit 0 lists all.")
    return items[: limit or None]


def pairs(texts: list[str] | None, lists: Container[str] = ()) -> dict[str, Any]:
    """Only a name in `lists` may be repeated, and its value is a list."""
    found: dict[str, Any] = {}
    for name, mark, value in (text.partition("=") for text in texts or []):
        if not mark:
            raise typer.BadParameter(f"{name!r} is not of the form NAME=VALUE.")
        if name in found and name not in lists:
            raise typer.BadParameter(f"{name!r} is given twice. Give it once.")
        found[name] = [*found.get(name, []), value] if name in lists else value
    return found


def read_options(texts: list[str] | None, *taken: str) -> Any:
    """As keywords for the client."""
    options = pairs(texts, ("missing_values", "column_names"))
    _check_keywords(options, *taken)
    return options


def with_fields(request: dict[str, Any], texts: list[str] | None) -> dict[str, Any]:
    """What is not None of `request`, and then each FIELD=JSON."""
    request = {field: value for field, value in request.items() if value is not None}
    for path, text in pairs(texts).items():
        n_splits = -1 if path.startswith("params.") else 1  # a column's name may hold dots
        *outer, last = path.split(".", n_splits)
        place = request
        for step in outer:
            if not isinstance(place := place.setdefault(step, {}), dict):
                raise typer.BadParameter(f"{step} has no fields of its own.")
        place[last] = _json_or_text(text)
    _check_keywords(request)
    return request


def _check_keywords(names: Iterable[str], *taken: str) -> None:
    if wrong := _RESERVED.union(taken).intersection(names):
        raise ClientError("invalid_request", f"{min(wrong)!r} cannot be set here. See --help.")


def _json_or_text(text: str) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError:
        return text
