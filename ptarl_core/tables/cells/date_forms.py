"""The spellings of dates and times, as patterns for lower-case text that RE2 and `re` both take."""

from ptarl_core.tables.schema import DateOrder

MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()  # noqa: SIM905
_NAME = (
    r"(?P<name>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\.?"
)
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_RECENT_YEAR = r"(?P<year>(?:19|20)\d\d)"
_ZONE = (
    r" ?(?P<utc>z|utc|gmt)?(?:(?P<zone_sign>[+-])(?P<zone_hours>\d\d):?(?P<zone_minutes>\d\d)?)?"
)
TIME = (
    r"(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:[.,]\d+)?))?"
    r" ?(?:(?P<half>[ap])\.?m\.?)?" + _ZONE
)
# Alone, 10.01.24 may be a date, so only a column of times is read with points for colons.
DOTTED_TIME = r"^([01]?\d|2[0-3])\.([0-5]\d)\.([0-5]\d)$"
_TIME_AFTER_DATE = TIME.replace("):(", ")[:.](").replace("(?::", "(?:[:.]")
_THEN_TIME = rf"(?:(?:t|,? +| at |:){_TIME_AFTER_DATE})?"
_BASIC_DATE = rf"{_RECENT_YEAR}(?P<month>\d\d)(?P<day>\d\d)"
_UNAMBIGUOUS = (
    r"(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)" + _THEN_TIME,
    r"(?P<year>\d{4})年(?P<month>\d\d?)月(?P<day>\d\d?)日" + _THEN_TIME,
    rf"{_WEEKDAY}{_DAY}[-/ ]?{_NAME}[-/, ]*{_YEAR}{_THEN_TIME}",
    rf"{_WEEKDAY}{_NAME}[-/ ]{_DAY}[-/, ]+{_YEAR}{_THEN_TIME}",
    rf"(?P<year>\d{{4}})[-/ ]{_NAME}(?:[-/ ]{_DAY}{_THEN_TIME})?",
    rf"{_RECENT_YEAR}[-/m](?P<month>\d\d)",
    rf"(?P<month>\d\d?)/{_RECENT_YEAR}",
    rf"(?P<month>\d\d)-{_RECENT_YEAR}",
    rf"{_NAME}[-/ ](?P<year>\d{{4}})",
    rf"{_BASIC_DATE}(?:\.0)?{_THEN_TIME}",  # a column with gaps holds 20240131 as a float
    rf"{_BASIC_DATE}[t _-]?(?P<hour>\d\d)(?P<minute>\d\d)(?P<second>\d\d(?:\.\d+)?)?{_ZONE}",
    rf"{_NAME}(?:[-/]| ?')(?P<year>\d\d)",
    rf"{_RECENT_YEAR}[- ]?q(?P<quarter>[1-4])",
    rf"q(?P<quarter>[1-4])[-/ ]{_RECENT_YEAR}",
    rf"{_WEEKDAY}{_NAME} +{_DAY} {TIME} (?P<year>\d{{4}})",
)
ORDERED: dict[str | None, tuple[str, ...]] = {
    order: (
        rf"(?P<{first}>\d\d?)[-/.](?P<{second}>\d\d?)[-/.](?P<year>\d{{4}}){_THEN_TIME}",
        rf"(?P<{first}>\d\d?)/(?P<{second}>\d\d?)/(?P<year>\d\d){_THEN_TIME}",
        # Unpadded, 1.2.10 is more likely a version.
        rf"(?P<{first}>\d\d)[-.](?P<{second}>\d\d)[-.](?P<year>\d\d){_THEN_TIME}",
    )
    for order, first, second in (("dmy", "day", "month"), ("mdy", "month", "day"))
}
ORDERED["ymd"] = (
    r"(?P<year>\d\d)[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)" + _THEN_TIME,
    rf"(?P<year>\d\d)[-/]{_NAME}[-/](?P<day>\d\d){_THEN_TIME}",
)
ORDERED[None] = ()
NEEDS_ORDER = r"^\s*\d\d?[-/.]\d\d?[-/.]\d\d"
MAY_BE_DATE = (
    r"\d[-/.]\d+[-/.]\d|\d[:/]\d|^\d{4}[-m]\d\d$|^(19|20)\d\d[01]\d[0-3]\d|年|[a-z]{3}.*\d\d"
    r"|^\d{4}[-/ ]?([a-z]{3}|q\d$)|^(q\d.|\d\d-)\d{4}$"
)


def patterns(order: DateOrder | None) -> tuple[str, ...]:
    """The first that matches a whole cell reads it."""
    return (*ORDERED[order], *_UNAMBIGUOUS, TIME)
