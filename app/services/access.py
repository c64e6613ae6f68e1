"""Who may do what."""

import asyncio
import ipaddress
import time
from functools import lru_cache
from urllib.parse import urlsplit

from app.errors import DatabaseUnavailableError, ForbiddenError, SetupError, UnauthorizedError
from app.periodic import Periodic
from app.settings import Settings
from app.store import actors, keys
from app.store.actors import DEFAULT_PROJECT, Actor, Scope
from app.store.database import Database
from app.store.tables import ApiKey

_REFRESH_S = 1.0
_LEAST_GAP_S = 0.02
_KEYLESS = Actor("anonymous", DEFAULT_PROJECT)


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
        self._holders: dict[str, Actor | None] | None = None
        """By digest. None for a revoked key."""
        self._loaded_at = float("-inf")

    def check_start(self) -> None:
        self.refresh()
        settings = self._settings
        if not (
            is_loopback(settings.host)
            or settings.allow_keyless
            or any((self._holders or {}).values())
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
            if self._holders is None:
                raise
        else:
            holders = {key.sha256: None if key.revoked_at else _holder(key) for key in stored}
            if secret := self._settings.admin_key:
                digest = keys.digest(secret.get_secret_value())
                holders[digest] = Actor("PTARL_ADMIN_KEY", DEFAULT_PROJECT)
            self._holders = holders
        self._loaded_at = started

    async def hear_of(self, secret: str) -> None:
        """Lets a key that was made a moment ago work at once. One query serves all who wait."""
        asked_at = time.monotonic()
        while keys.digest(secret) not in (self._holders or {}):
            if self._loaded_at > asked_at or time.monotonic() - asked_at > _REFRESH_S:
                return
            await asyncio.sleep(_LEAST_GAP_S)
            if time.monotonic() - self._loaded_at > _LEAST_GAP_S:
                self.wake()

    def check(self, needed: Scope, secret: str | None, host: str, origin: str | None) -> None:
        """The caller acts for the rest of the request."""
        actors.become(self._identify(secret, host, origin))
        actors.require(needed)

    def _identify(self, secret: str | None, host: str, origin: str | None) -> Actor:
        assert self._holders is not None
        if not self._holders:
            self._check_keyless(host, origin)
            return _KEYLESS
        if secret is None:
            raise UnauthorizedError(
                "This service needs an API key. Send `Authorization: Bearer KEY`."
            )
        if (actor := self._holders.get(keys.digest(secret))) is None:
            raise UnauthorizedError("The API key is unknown or revoked. Ask for a new one.")
        return actor

    def _check_keyless(self, host: str, origin: str | None) -> None:
        """With no key, any page open in the user's browser could otherwise drive the service."""
        if not _is_same_site(host, origin, self._settings.allow_keyless):
            raise ForbiddenError(
                "With no API key the service answers only to a loopback Host, and to no other "
                "site's Origin. Use 127.0.0.1, or run `ptarl keys create`."
            )


def _holder(key: ApiKey) -> Actor:
    return Actor(key.name or key.id, key.project, key.scope, key.id)


@lru_cache(maxsize=64)
def _is_same_site(host: str, origin: str | None, any_host: bool) -> bool:
    try:
        is_local = any_host or is_loopback(urlsplit(f"//{host}").hostname)
        return is_local and (origin is None or urlsplit(origin).netloc == host)
    except ValueError:
        return False
