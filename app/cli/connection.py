"""What every command that calls a running service shares."""

import inspect
import json
import logging
import re
import warnings
from collections.abc import Callable, Iterable
from typing import Annotated, Any, NamedTuple

import typer

from app.cli.terminal import escape, tell
from ptarl_client import Client, ClientError, ServiceWarning
from ptarl_client.connection import DEFAULT_URL, log

_LISTING = re.compile("GET /v1/(datasets|jobs|models|monitors|pipelines) lists")
_FLAG = re.compile("`(force|strict)(?:=true)?`")
_REMEDIES = {
    "unreachable": " See --url.",
    "unauthorized": " The command line takes its key from PTARL_API_KEY.",
}


class Output(NamedTuple):
    data: Any
    """For --json."""
    lines: Iterable[str] = ()
    """For people."""


class _ToTerminal(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        tell(record.getMessage())


class Connection(Client):
    """A client that says on stderr what it is waiting for."""

    def __init__(self, url: str, api_key: str | None) -> None:
        super().__init__(url, api_key)
        self._handler = _ToTerminal()
        log.addHandler(self._handler)

    def close(self) -> None:
        log.removeHandler(self._handler)
        super().close()


class _ServiceOptions(NamedTuple):
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, for scripts.")] = False
    url: Annotated[str, typer.Option(envvar="PTARL_URL", help="The service.")] = DEFAULT_URL
    api_key: Annotated[
        str | None, typer.Option(envvar="PTARL_API_KEY", help="Better set in the environment.")
    ] = None


def connected(function: Callable[..., Output | None]) -> Callable[..., None]:
    """Makes a command of a function that takes a client first, and prints what it returns.

    The command gains --json, --url and --api-key. The function gets `as_json` if it names it.
    A parameter whose type is a NamedTuple stands for that one's fields, which commands share.
    """
    _, *parameters = inspect.signature(function).parameters.values()
    passed = [parameter for parameter in parameters if parameter.name != "as_json"]
    groups = {p.name: p.annotation for p in passed if hasattr(p.annotation, "_fields")}

    def command(url: str, api_key: str | None, as_json: bool, **arguments: Any) -> None:
        for name, group in groups.items():
            arguments[name] = group(*map(arguments.pop, group._fields))
        if passed != parameters:
            arguments["as_json"] = as_json
        try:
            with (
                warnings.catch_warnings(action="always", category=ServiceWarning),
                Connection(url, api_key) as client,
            ):
                warnings.showwarning = lambda message, *_, **__: tell(f"Warning: {message}")
                output = function(client, **arguments)
        except ClientError as error:
            detail = _LISTING.sub(r"`ptarl \1 list` lists", error.detail)
            detail = _FLAG.sub(r"--\1", detail)
            tell(f"Error: {detail}{_REMEDIES.get(error.code, '')}")
            raise typer.Exit(1) from None
        if output is not None:
            _print(output, as_json)

    shown = [
        field for p in passed for field in (_fields(p.annotation) if p.name in groups else [p])
    ]
    shown = [p.replace(kind=p.KEYWORD_ONLY) for p in (*shown, *_fields(_ServiceOptions))]
    command.__name__, command.__doc__ = function.__name__, function.__doc__
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in shown}
    command.__signature__ = inspect.Signature(shown)  # type: ignore[attr-defined]
    return command


class Group(typer.Typer):
    """Of commands that each call the service."""

    def __init__(self, name: str, help: str) -> None:
        super().__init__(name=name, help=help, no_args_is_help=True)

    def connected(self, name: str | None = None) -> Callable[[Callable[..., Any]], Any]:
        return lambda function: self.command(name)(connected(function))


def _fields(group: type) -> Iterable[inspect.Parameter]:
    return inspect.signature(group).parameters.values()


def _print(output: Output, as_json: bool) -> None:
    if as_json:
        typer.echo(json.dumps(output.data, indent=2))
        return
    for line in output.lines:
        typer.echo(escape(line))
