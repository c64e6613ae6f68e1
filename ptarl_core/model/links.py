"""The scale on which a regression learns and adds up."""

from typing import Literal

import numpy as np

from ptarl_core.tables.table import Floats

Link = Literal["identity", "log", "log1p"]

_LARGEST_LOG = 700.0


def to_link(values: Floats, link: Link) -> Floats:
    if link == "identity":
        return values
    return np.log(values.clip(np.exp(-_LARGEST_LOG))) if link == "log" else np.log1p(values.clip(0))


def from_link(values: Floats, link: Link) -> Floats:
    if link == "identity":
        return values
    return (np.exp if link == "log" else np.expm1)(values.clip(max=_LARGEST_LOG))
