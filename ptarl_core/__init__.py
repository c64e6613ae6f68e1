"""PTaRL as a library. Names load on first use, so that importing the package is instant."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ptarl_core.errors import PTaRLError
    from ptarl_core.estimators import PTaRLClassifier, PTaRLRegressor, PTaRLWarning, load_model

__all__ = [
    "PTaRLClassifier",
    "PTaRLError",
    "PTaRLRegressor",
    "PTaRLWarning",
    "load_model",
]

_HOMES = {
    "PTaRLClassifier": "estimators",
    "PTaRLError": "errors",
    "PTaRLRegressor": "estimators",
    "PTaRLWarning": "estimators",
    "load_model": "estimators",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
