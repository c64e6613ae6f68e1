"""Who may do what."""

import asyncio
import ipaddress
import time
from functools import lru_cache
from urllib.parse import urlsplit

from app.errors import DatabaseUnavailableError, ForbiddenError, SetupError, UnauthorizedError
from app.periodic import Periodic
from app.settings import Settings
from app.store import keys
from app.store.database import Database
from app.store.keys import Scope

_REFRESH_S = 1.0
_LEAST_GAP_S = 0.02


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False


class Access(Periodic):
    """Once any key has been made, every request needs one: revoking the last opens nothing.

    Keys are held in memory and read again on a thread, so no request waits for the database.
    """

    def __init__(self, database: Database, settings: Settings) -> None:
        super().__init__("access", _REFRESH_S, self.refresh)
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

    def refresh(self) -> None:
        """With the database away, the keys that we last saw stay good."""
        started = time.monotonic()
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
        self._loaded_at = started

    async def hear_of(self, secret: str) -> None:
        """Lets a key that was made a moment ago work at once. One query serves all who wait."""
        asked_at = time.monotonic()
        while keys.digest(secret) not in (self._scopes or {}):
            if self._loaded_at > asked_at or time.monotonic() - asked_at > _REFRESH_S:
                return
            await asyncio.sleep(_LEAST_GAP_S)
            if time.monotonic() - self._loaded_at > _LEAST_GAP_S:
                self.wake()

    def check(self, needed: Scope, secret: str | None, host: str, origin: str | None) -> bool:
        """Whether the caller is an admin."""
        assert self._scopes is not None
        if not self._scopes:
            self._check_keyless(host, origin)
            return True
        if secret is None:
            raise UnauthorizedError(
                "This service needs an API key. Send `Authorization: Bearer KEY`."
            )
        scope = self._scopes.get(keys.digest(secret))
        if scope is None:
            raise UnauthorizedError("The API key is unknown or revoked. Ask for a new one.")
        if scope not in (needed, "admin"):
            raise ForbiddenError(f"This key has the scope {scope}, and the request needs {needed}.")
        return scope == "admin"

    def _check_keyless(self, host: str, origin: str | None) -> None:
        """With no key, any page open in the user's browser could otherwise drive the service."""
        if not _is_same_site(host, origin, self._settings.allow_keyless):
            raise ForbiddenError(
                "With no API key the service answers only to a loopback Host, and to no other "
                "site's Origin. Use 127.0.0.1, or run `ptarl keys create`."
            )


@lru_cache(maxsize=64)
def _is_same_site(host: str, origin: str | None, any_host: bool) -> bool:
    try:
        is_local = any_host or is_loopback(urlsplit(f"//{host}").hostname)
        return is_local and (origin is None or urlsplit(origin).netloc == host)
    except ValueError:
        return False
