"""Labels that are one, though they are typed in several ways: Paris, PARIS and paris."""

import re
import unicodedata
from collections.abc import Mapping

_ACCENT = re.compile("(?<=[a-z])[\u0300-\u036f]+")
_GAP = re.compile(r"\s+|(?<=[^\W\d_])[-_](?=[^\W\d_])")


def loosely(label: str) -> str:
    """Equal for labels that differ in case, accents, the gaps between words or a last point."""
    if label.isascii() and label.isalnum():
        return label.lower()
    plain = _ACCENT.sub("", unicodedata.normalize("NFKD", label).casefold())
    return _GAP.sub(" ", plain).rstrip(".") or label


def respellings(counts: Mapping[str, int]) -> dict[str, str]:
    """Each label that is rare beside a common way to type it, and that way."""
    n_rows, found = sum(counts.values()), {}
    commonest: dict[str, str] = {}
    for label in sorted(counts, key=lambda label: (-counts[label], label)):
        common, count = commonest.setdefault(loosely(label), label), counts[label]
        ratio = 20 if len(label) < 3 else 4  # among short codes, case often means something
        is_rare = count == 1 or (ratio * count <= counts[common] and 10 * count <= n_rows)
        if is_rare and count < counts[common]:
            found[label] = common
    return found
