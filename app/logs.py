"""One line for each event: JSON, or plain text on a terminal. No line holds a user's data."""

import json
import logging
import sys
import time
import traceback
from contextlib import suppress
from contextvars import ContextVar
from functools import lru_cache
from typing import Any
from urllib.parse import unquote, urlsplit

from pydantic_core import to_json

from app.settings import Settings

request_id: ContextVar[str | None] = ContextVar("request_id", default=None)


def configure_logging(settings: Settings) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter(settings))
    logging.basicConfig(level=logging.INFO, handlers=[handler], force=True)
    logging.captureWarnings(True)
    for chatty in ("alembic", "celery", "httpx", "kombu", "uvicorn"):
        logging.getLogger(chatty).setLevel(logging.WARNING)


class AccessLog:
    """Writes for itself: the logging module would cost a tenth of a prediction."""

    def __init__(self, settings: Settings) -> None:
        self._as_json = _wants_json(settings)

    def write(self, fields: dict[str, Any]) -> None:
        line = _line(time.time(), "info", "request", fields, self._as_json)
        with suppress(OSError):  # a full disk fails no request
            sys.stderr.write(line + "\n")


class _Formatter(logging.Formatter):
    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self._as_json, self._secrets = _wants_json(settings), _secrets(settings)

    def format(self, record: logging.LogRecord) -> str:
        fields: dict[str, Any] = {}
        if identifier := request_id.get():
            fields["request_id"] = identifier
        message = record.getMessage()
        if record.exc_info and (error := record.exc_info[1]):
            # An error's own words may quote a cell, so only its type and place are kept.
            if not record.name.startswith(("app", "worker")):
                message = f"{record.name} reports an error"
            fields["error"] = type(error).__name__
            frames = traceback.extract_tb(error.__traceback__)
            fields["traceback"] = [f"{f.filename}:{f.lineno} in {f.name}" for f in frames]
        for secret in self._secrets:
            message = message.replace(secret, "***")
        return _line(record.created, record.levelname.lower(), message, fields, self._as_json)


def _line(at: float, level: str, message: str, fields: dict[str, Any], as_json: bool) -> str:
    moment = f"{_second(int(at))}.{int(at % 1 * 1000):03}Z"
    if as_json:
        return to_json({"time": moment, "level": level, "message": message, **fields}).decode()
    pairs = (f"{name}={json.dumps(value)}" for name, value in fields.items())
    return " ".join([moment, level.upper(), message, *pairs])


@lru_cache(maxsize=2)
def _second(at: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(at))


def _wants_json(settings: Settings) -> bool:
    return settings.log_format == "json" if settings.log_format else not sys.stderr.isatty()


def _secrets(settings: Settings) -> list[str]:
    found = [settings.admin_key.get_secret_value()] if settings.admin_key else []
    for url in (settings.database(), settings.broker()):
        with suppress(ValueError):
            if password := urlsplit(url).password:
                found += [password, unquote(password)]
    return found
