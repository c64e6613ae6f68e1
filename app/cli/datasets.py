"""The command that reads a stored dataset again."""

from contextlib import closing
from typing import Annotated, Any
from urllib.parse import quote

import typer

from app.cli.clients import DEFAULT_URL, ApiKey, Read, Url, pairs, warn
from app.cli.connection import Connection

_LISTS = ("missing_values", "column_names")


def reread(
    dataset: Annotated[str, typer.Argument(help="An id; or a name, for the newest that has it.")],
    read: Read = None,
    types: Annotated[
        list[str] | None,
        typer.Option("--type", metavar="COLUMN=TYPE", help="Such as zip=categorical."),
    ] = None,
    name: Annotated[str | None, typer.Option(help="[default: the dataset's]")] = None,
    url: Url = DEFAULT_URL,
    api_key: ApiKey = None,
) -> None:
    """Read DATASET again with other options or types, and print the new dataset's id."""
    request: dict[str, Any] = {"name": name}
    for option, value in pairs(read):
        request[option] = [*request.get(option, []), value] if option in _LISTS else value or None
    if types:
        request["column_types"] = dict(pairs(types))
    with closing(Connection(url, api_key)) as service:
        path = f"/v1/datasets/{quote(dataset, safe='')}/reread"
        made = service.call("POST", path, json=request).json()
    warn(made["warnings"])
    typer.echo(made["id"])
