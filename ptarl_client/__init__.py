"""The Python client of a ptarl service. docs/client.md is its manual.

`replies` has the types of what methods return, and `options` those of their keywords.
"""

from ptarl_client import options, replies
from ptarl_client.client import Client
from ptarl_client.errors import (
    ApiError,
    ClientError,
    JobFailedError,
    ServiceWarning,
    UnreachableError,
)
from ptarl_client.results import to_frame

__all__ = [
    "ApiError",
    "Client",
    "ClientError",
    "JobFailedError",
    "ServiceWarning",
    "UnreachableError",
    "options",
    "replies",
    "to_frame",
]
