from ptarl_client import replies
from ptarl_client.connection import Part


class Audit(Part):
    def audit(
        self,
        *,
        actor: str | None = None,
        action: str | None = None,
        target: str | None = None,
        limit: int | None = None,
    ) -> list[replies.AuditRecord]:
        """Who changed what, the newest first."""
        return self._service.items("/v1/audit", limit, actor=actor, action=action, target=target)
