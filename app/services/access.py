"""Who may do what."""

import ipaddress
import time
from urllib.parse import urlsplit

from app.errors import DatabaseUnavailableError, ForbiddenError, SetupError, UnauthorizedError
from app.settings import Settings
from app.store import keys
from app.store.database import Database
from app.store.keys import Scope

_FRESH_S = 1.0


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False


class Access:
    """Once any key has been made, every request needs one: revoking the last opens nothing."""

    def __init__(self, database: Database, settings: Settings) -> None:
        self._database, self._settings = database, settings
        self._scopes: dict[str, str | None] | None = None
        """By digest. None for a revoked key."""
        self._loaded_at = float("-inf")

    def check_start(self) -> None:
        self.refresh()
        settings = self._settings
        if not (
            is_loopback(settings.host)
            or settings.allow_keyless
            or any((self._scopes or {}).values())
        ):
            raise SetupError(
                f"Refusing to serve on {settings.host} with no API key. Run `ptarl keys create`, "
                "or set PTARL_ADMIN_KEY; or pass --allow-keyless to let in whoever can connect."
            )

    @property
    def is_stale(self) -> bool:
        return time.monotonic() - self._loaded_at > _FRESH_S

    def refresh(self) -> None:
        """With the database away, the keys that we last saw stay good."""
        try:
            stored = keys.everything(self._database)
        except DatabaseUnavailableError:
            if self._scopes is None:
                raise
        else:
            scopes = {key.sha256: None if key.revoked_at else key.scope for key in stored}
            if self._settings.admin_key:
                scopes[keys.digest(self._settings.admin_key.get_secret_value())] = "admin"
            self._scopes = scopes
        self._loaded_at = time.monotonic()

    def knows(self, secret: str) -> bool:
        return keys.digest(secret) in (self._scopes or {})

    def check(self, needed: Scope, secret: str | None, host: str, origin: str | None) -> None:
        assert self._scopes is not None
        if not self._scopes:
            self._check_keyless(host, origin)
            return
        if secret is None:
            raise UnauthorizedError(
                "This service needs an API key. Send `Authorization: Bearer KEY`."
            )
        scope = self._scopes.get(keys.digest(secret))
        if scope is None:
            raise UnauthorizedError("The API key is unknown or revoked. Ask for a new one.")
        if scope not in (needed, "admin"):
            raise ForbiddenError(f"This key has the scope {scope}, and the request needs {needed}.")

    def _check_keyless(self, host: str, origin: str | None) -> None:
        """With no key, any page open in the user's browser could otherwise drive the service."""
        try:
            is_local = self._settings.allow_keyless or is_loopback(urlsplit(f"//{host}").hostname)
            is_same_origin = origin is None or urlsplit(origin).netloc == host
        except ValueError:
            is_local = is_same_origin = False
        if not (is_local and is_same_origin):
            raise ForbiddenError(
                "With no API key the service answers only to a loopback Host, and to no other "
                "site's Origin. Use 127.0.0.1, or run `ptarl keys create`."
            )
