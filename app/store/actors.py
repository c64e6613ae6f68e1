"""Who is acting, and in which project. The store confines its queries and signs its rows by it.

It follows a request into its lanes, but not into a thread that is started by hand.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Literal, NamedTuple, get_args

from app.errors import ForbiddenError

if TYPE_CHECKING:
    from app.store.tables import Authored

Scope = Literal["predict", "score", "train", "admin"]
"""Each allows all that those before it do."""

DEFAULT_PROJECT = "default"

_RANKS = {scope: rank for rank, scope in enumerate(get_args(Scope))}


class Actor(NamedTuple):
    name: str
    project: str | None
    """None for every project."""
    scope: Scope = "admin"
    key_id: str | None = None

    @classmethod
    def of(cls, row: "Authored") -> "Actor":
        """Whoever made it, to finish the work that they were allowed to ask for."""
        return cls(row.actor or SERVICE.name, row.project, key_id=row.key_id)

    def has(self, scope: Scope) -> bool:
        return _RANKS[self.scope] >= _RANKS[scope]


SERVICE = Actor("ptarl", None)
"""For upkeep, which goes by ids. A name means nothing outside a project."""

_current = ContextVar("actor", default=SERVICE)
current = _current.get
become = _current.set
"""For the rest of a request."""


def project() -> str:
    return current().project or DEFAULT_PROJECT


@contextmanager
def acting(actor: Actor) -> Iterator[None]:
    token = _current.set(actor)
    try:
        yield
    finally:
        _current.reset(token)


def require(needed: Scope) -> None:
    if not (actor := current()).has(needed):
        raise ForbiddenError(
            f"This key has the scope {actor.scope}, and the request needs {needed}."
        )


def require_author(row: "Authored") -> None:
    if not (actor := current()).has("admin") and row.key_id != actor.key_id:
        raise ForbiddenError(
            f"This key has the scope {actor.scope}, so it can change or delete only what it made. "
            "Ask someone who has an admin key."
        )
