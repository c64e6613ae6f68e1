"""What a column's name hints at. The data has the larger say."""

import re


def _hint(words: str, stems: str = "$^") -> re.Pattern[str]:
    return re.compile(rf"\b(?:{words.replace(' ', '|')})s?\b|{stems.replace(' ', '|')}")


# Of whom or which new ones keep coming. `customer_age` and `n_students` are no such names.
_OWNERS = (
    "customer|cust|client|user|patient|subject|person|participant|member|account|employee|student|"
    "household|session|device|machine|subscriber|respondent"
)
_ID_WORDS = "id|no|nr|num|number|code|name"
ENTITY = re.compile(
    rf"^id\b|\b(?:id|uuid|guid|key)$|^(?:nr|pid)$|^(?:{_OWNERS}) ?(?:{_ID_WORDS})?$"
)
# A set that new rows seldom add to, or a size.
KIND = _hint(
    "zip brand make manufacturer model city town state county country region province district "
    "neighborhood neighbourhood area category subcategory type class level grade occupation job "
    "industry sector language currency airport carrier age hour day week month quarter year period "
    "time date",
    "zipcode postal postcode",
)
YEAR = _hint("year yr season jahr année annee año ano anno", r"year\b")
# A date that describes a row, and does not say when it came.
ATTRIBUTE_DATE = _hint(
    "dob born built build blt model founded vintage due",
    "birth geburt naissance nacimiento nascita nascimento geboorte construct remod renovat "
    "manufactur expir baujahr yearbuilt",
)


def hints_at(hint: re.Pattern[str], name: str) -> bool:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W\d_]+", " ", name).lower().strip()
    return bool(hint.search(words))
