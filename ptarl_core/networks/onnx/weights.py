"""A network's weights, by the names that its torch module gives them."""

from dataclasses import dataclass, field, replace

import numpy as np

from ptarl_core.base.tensor_file import Arrays


@dataclass(frozen=True)
class Weights:
    """A view of the arrays under a prefix. Reading them is what holds a file to its config."""

    arrays: Arrays
    prefix: str = ""
    _seen: set[str] = field(default_factory=set)
    """Shared by all views."""

    def under(self, name: str) -> "Weights":
        return replace(self, prefix=f"{self.prefix}{name}.")

    def at(self, prefix: str) -> "Weights":
        return replace(self, prefix=prefix)

    def folds(self, member: str) -> list["Weights"]:
        """Those of each fold of an ensemble's member."""
        n_folds = len({name.split("/")[1] for name in self.arrays if name.startswith(f"{member}/")})
        return [self.at(f"{member}/{k}/") for k in range(n_folds)]

    def has(self, name: str) -> bool:
        return self.prefix + name in self.arrays

    def read(self, name: str, *shape: int, dtype: type = np.float32) -> np.ndarray:
        if (array := self.read_any(name)).shape != shape:
            name = self.prefix + name
            raise ValueError(f"the weight {name} has the shape {array.shape}, not {shape}")
        return array.astype(dtype, copy=False)

    def read_any(self, name: str) -> np.ndarray:
        """Of whatever shape and type."""
        if (name := self.prefix + name) not in self.arrays:
            raise ValueError(f"the weight {name} is missing")
        self._seen.add(name)
        return self.arrays[name]

    def skip(self, *names: str) -> None:
        """Weights, or whole modules, that torch stores and the graph has no use for."""
        starts = tuple(f"{self.prefix}{name}." for name in names)
        self._seen.update(name for name in self.arrays if f"{name}.".startswith(starts))

    def require_all_read(self) -> None:
        if unread := self.arrays.keys() - self._seen:
            raise ValueError(f"the weight {min(unread)} has no place in the network's graph")
