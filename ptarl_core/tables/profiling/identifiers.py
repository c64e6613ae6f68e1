"""What a column's name and distinct cells say of it: an identifier, free text, a code, a date."""

import re
from collections import Counter
from typing import Literal

from ptarl_core.tables.schema import ColumnType

Place = Literal["index", "first", "other"]
"""`index` is a first column with no name under a header, as pandas and R write theirs."""

_FEWEST_TO_JUDGE = 20
_NEARLY_ALL = 0.95
_ID_WORDS = {"id", "uuid", "guid", "key"}
_WEAK_ID_WORDS = {"number", "no", "nr", "num", "code"}
_CODE_WORDS = {"code", "zip", "zipcode", "postcode", "phone", "tel", "sku", "isbn", "version", "ip"}
_DATE_WORDS = {"day", "dt", "timestamp", "datum", "fecha", "dob", "ymd", "yyyymmdd"}
_MOMENT_WORDS = {"at", "time", "ts", "created", "updated", "modified", "epoch", "when"}
_PERIOD_WORDS = {"year", "quarter", "month", "week", "day", "period", "wave", "visit", "time"}
_PERIOD_WORDS |= {"date", "timestamp", "t", "step", "cycle", "round", "season", "term", "snapshot"}
_INDEX_NAME = re.compile(
    r"unnamed: 0(\.\d+)?|__index_level_\d+__|index|idx|row ?(name)?s?|#|\.{3}1"
)


def numbers_identify(
    name: str, place: Place, n_distinct: int, n_values: int, *, counts_rows: bool
) -> bool:
    """For whole numbers. `counts_rows`: they run from 0 or 1 to the number of rows."""
    if place == "index" or _INDEX_NAME.fullmatch(name.lower()):
        return 2 * n_distinct > n_values
    if is_named_as_id(name):
        return n_distinct >= _NEARLY_ALL * n_values
    if n_distinct < n_values or n_values < _FEWEST_TO_JUDGE:
        return False
    return (counts_rows and place == "first") or _words(name)[-1] in _WEAK_ID_WORDS


def type_of_text(name: str, place: Place, labels: Counter[str]) -> ColumnType:
    n_values = labels.total()
    if not n_values:
        return "categorical"
    distinct_share = len(labels) / n_values
    is_called_id = place == "index" or is_named_as_id(name) or _INDEX_NAME.fullmatch(name.lower())
    if is_called_id and distinct_share >= _NEARLY_ALL:
        return "identifier"
    if len(labels) < _FEWEST_TO_JUDGE:
        return "categorical"
    n_spaces = sum(label.count(" ") for label in labels) / len(labels)
    if distinct_share >= _NEARLY_ALL and n_spaces < 0.5:
        return "identifier"
    return "text" if distinct_share > (0.2 if n_spaces >= 5 else 0.6) else "categorical"


def is_named_as_code(name: str) -> bool:
    return is_named_as_id(name) or not _CODE_WORDS.isdisjoint(_words(name))


def is_named_as_date(name: str) -> bool:
    words = _words(name)
    return any(w in _DATE_WORDS or w.endswith("date") or w.startswith("date") for w in words)


def is_named_as_moment(name: str) -> bool:
    if len(words := _words(name)) > 1 and "day" in words:  # sales_per_day
        return False
    return is_named_as_date(name) or words[-1] in _MOMENT_WORDS or is_named_as_birth(name)


def is_named_as_birth(name: str) -> bool:
    return any(word in ("born", "dob") or "birth" in word for word in _words(name))


def is_named_as_period(name: str) -> bool:
    words = [word for word in _words(name) if word not in _WEAK_ID_WORDS] or [""]
    return words[-1] in _PERIOD_WORDS and "per" not in words


def is_named_as_edit(name: str) -> bool:
    return not {"updated", "modified", "changed"}.isdisjoint(_words(name))


def is_named_as_index(name: str) -> bool:
    """Or has no name at all, as the first column that pandas and R write."""
    return name == "column_1" or bool(_INDEX_NAME.fullmatch(name.lower()))


def is_named_as_id(name: str) -> bool:
    words = _words(name)
    return words[-1] in _ID_WORDS or words[0] == "id" or bool(re.search(r"[a-z]ID$", name))


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub(r"([a-z])([A-Z])", r"\1 \2", name).lower()) or [""]
