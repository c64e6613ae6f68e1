"""Column names."""

import unicodedata
from collections.abc import Iterable

from ptarl_core.errors import quote
from ptarl_core.tables.cells.text import clean_text


def fold(name: str) -> str:
    """Equal for names that differ only in case, spacing or the width of their characters."""
    return " ".join(unicodedata.normalize("NFKC", clean_text(name)).casefold().split())


def unique_names(written: list[str], warnings: list[str]) -> list[str]:
    """Trimmed and distinct. A field with no name is `column_N`, counting from 1."""
    cleaned = [clean_text(name) for name in written]
    reserved, names, renamed = set(cleaned), {}, []
    for position, given in enumerate(cleaned, 1):
        base = name = given or f"column_{position}"
        copy = 1
        while name in names or (name != given and name in reserved):
            copy += 1
            name = f"{base}_{copy}"
        names[name] = position
        if given and name != given:
            renamed.append(f"{quote(given)} (field {position}) is {quote(name)}")
    if renamed:
        warnings.append(f"Some column names are repeated, so {', '.join(renamed[:8])}.")
    return list(names)


def match_names(wanted: Iterable[str], present: Iterable[str]) -> dict[str, str]:
    """Each wanted name that is present, exactly or else as the one name that folds the same."""
    names, offered = list(wanted), set(present)
    matches = {name: name for name in names if name in offered}
    if len(matches) < len(names):
        by_fold: dict[str, list[str]] = {}
        for name in offered - matches.keys():
            by_fold.setdefault(fold(name), []).append(name)
        for name in names:
            if name not in matches and len(close := by_fold.get(fold(name), [])) == 1:
                matches[name] = close[0]
    return matches
