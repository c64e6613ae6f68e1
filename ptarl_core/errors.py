"""The errors that ptarl_core raises for bad input. Each has a stable `code`."""

from collections.abc import Iterable
from difflib import get_close_matches

from pydantic import ValidationError


class PTaRLError(ValueError):
    """Bad input. The message names the cause and the remedy."""

    code = "invalid_input"


class TableError(PTaRLError):
    """A file cannot be read as a table."""

    code = "unreadable_table"


class LimitError(PTaRLError):
    """A table is over a limit on its size."""

    code = "too_large"


class RowsError(PTaRLError):
    """Rows do not fit a model's columns."""

    code = "invalid_rows"


class ConfigError(PTaRLError):
    """Training options are wrong, or do not suit the table."""

    code = "invalid_config"


class DeviceError(PTaRLError):
    """The device that was asked for is absent."""

    code = "device_unavailable"


class DivergedError(PTaRLError):
    """The loss stopped being a finite number."""

    code = "diverged"


class NotSupportedError(PTaRLError):
    """A model was asked for something that its task or algorithm does not have."""

    code = "not_supported"


class ModelFileError(PTaRLError):
    """A model file is damaged, foreign or too new."""

    code = "invalid_model_file"


def quote(value: object) -> str:
    """A user's value as a message shows it: quoted, escaped and short."""
    text = str(value)
    return repr(text if len(text) <= 60 else text[:57] + "...")


def listing(values: Iterable[object], most: int = 8) -> str:
    shown = [str(value) if isinstance(value, int) else quote(value) for value in values]
    rest = f" and {len(shown) - most} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + rest


def counted(n: int, noun: str, one: str = "", many: str = "") -> str:
    """Such as `1 row was` or `3 rows were`."""
    return (f"1 {noun} {one}" if n == 1 else f"{n} {noun}s {many}").rstrip()


def left_out(n_rows: int, what: str) -> str:
    were = "was" if n_rows == 1 else "were"
    return f"{counted(n_rows, 'row', 'has', 'have')} {what} and {were} left out."


def suggestion(name: str, choices: Iterable[str]) -> str:
    by_folded = {choice.casefold(): choice for choice in choices}
    if close := get_close_matches(name.casefold(), by_folded, n=1):
        return f"Did you mean {quote(by_folded[close[0]])}?"
    return f"The choices are {listing(by_folded.values(), 30)}."


def explain(error: ValidationError, prefix: str = "") -> str:
    """Pydantic's complaints on one line, without the input."""
    parts = []
    for item in error.errors():
        place = ".".join(str(step) for step in (prefix, *item["loc"]) if step != "")
        message = item["msg"].removeprefix("Value error, ")
        parts.append(f"{place}: {message}" if place else message)
    return "; ".join(parts)
