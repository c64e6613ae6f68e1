import inspect
import warnings
from collections.abc import Iterable

from ptarl_client.replies import Job


class ClientError(Exception):
    """`code` is stable, for programs. `detail` names the cause and the remedy, for people.

    `status` is the reply's HTTP status, or None where there was no reply.
    """

    def __init__(self, code: str, detail: str, status: int | None = None) -> None:
        super().__init__(code, detail, status)
        self.code, self.detail, self.status = code, detail, status

    def __str__(self) -> str:
        return self.detail


class ApiError(ClientError):
    """The service refused the request, or met a fault. Its log has more, by `request_id`."""

    request_id: str | None = None


class UnreachableError(ClientError):
    """No answer came, or only a proxy's."""


class JobFailedError(ClientError):
    """A job failed, or was cancelled: then `code` is `cancelled`."""

    job: Job


class ServiceWarning(UserWarning):
    """What the service has to say of a request that it carried out."""


def warn(messages: Iterable[str]) -> None:
    """Each is shown at the line that called the client."""
    level, frame = 1, inspect.currentframe()
    while frame and frame.f_globals.get("__package__") == __package__:
        level, frame = level + 1, frame.f_back
    for message in messages:
        warnings.warn(message, ServiceWarning, stacklevel=level)
