"""The service's own errors. `code` is public and stable; docs/api.md lists them."""

import errno


class SetupError(Exception):
    """A process cannot start as it is set up."""


class ServiceError(Exception):
    """The message names the cause and the remedy."""

    status = 500
    code = "internal_error"


class InvalidRequestError(ServiceError):
    status, code = 422, "invalid_request"


class CallerGoneError(ServiceError):
    status, code = 400, "invalid_request"


class UnauthorizedError(ServiceError):
    status, code = 401, "unauthorized"


class ForbiddenError(ServiceError):
    status, code = 403, "forbidden"


class NotFoundError(ServiceError):
    status, code = 404, "not_found"


class RequestTimeoutError(ServiceError):
    status, code = 408, "request_timeout"


class ConflictError(ServiceError):
    status, code = 409, "conflict"


class IncompatibleModelError(ServiceError):
    status, code = 409, "incompatible_model"


class TooLargeError(ServiceError):
    status, code = 413, "too_large"


class KeyReusedError(ServiceError):
    status, code = 422, "idempotency_key_reused"


class QueueFullError(ServiceError):
    status, code = 429, "queue_full"


class BusyError(ServiceError):
    status, code = 429, "busy"
    headers = {"Retry-After": "5"}


class StorageFullError(ServiceError):
    status, code = 507, "storage_full"


class OutOfMemoryError(ServiceError):
    """Only a job has it."""

    code = "out_of_memory"


class DamagedBlobError(ServiceError):
    code = "damaged_data"


class DatabaseUnavailableError(ServiceError):
    status, code = 503, "database_unavailable"


def is_disk_full(error: BaseException) -> bool:
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
