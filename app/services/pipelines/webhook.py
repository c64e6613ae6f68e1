import httpx

from app.errors import ServiceError
from app.store.pipeline_tables import RunRow

_TIMEOUT_S = 5
_POSTED = ("project", "pipeline", "id", "trigger", "status", "outcome", "version", "summary")


def post_run(url: str, run: RunRow, key: str) -> None:
    """No message may quote the URL, which is often a secret. Those of httpx do."""
    body = {
        "text": f"Pipeline {run.pipeline}: {run.summary}",
        "run": {name: getattr(run, name) for name in _POSTED},
    }
    headers = {"Idempotency-Key": key}
    try:
        with httpx.stream("POST", url, json=body, headers=headers, timeout=_TIMEOUT_S) as reply:
            cause = None if reply.is_success else f"status {reply.status_code}"
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        cause = type(error).__name__
    if cause:
        raise ServiceError(f"It gave {cause}. The operator sets PTARL_WEBHOOK_URL.")
