import io
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import typer

from app.cli.terminal import escape


@contextmanager
def csv_destination(output: Path | None) -> Iterator[Path | IO[bytes]]:
    """A file or a pipe gets the bytes as they are, and a terminal gets them as text."""
    if output or not sys.stdout.isatty():
        yield output or sys.stdout.buffer
        return
    yield (held := io.BytesIO())
    for line in held.getvalue().splitlines():
        typer.echo(escape(line.decode(errors="replace")))
