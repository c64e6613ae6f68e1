"""Whether a version does as well on its labelled rows as it should."""

from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np

from ptarl_core.base.record import Record
from ptarl_core.insight.shifts import FEWEST_FOR_CALM
from ptarl_core.monitoring.baseline import Baseline
from ptarl_core.monitoring.causes import Cause
from ptarl_core.monitoring.losses import SHARES, units_of

Health = Literal["ok", "worse", "unknown"]

_FEWEST_FOR_WORSE = 20
_ABOVE_USUAL, _ABOVE_EXPECTED = 2.0, 2.4  # standard errors
_LEAST_RATIO, _LEAST_RATIO_OF_MISSES = 1.05, 1.3
_HARDER_RATIO = 1.3  # to the usual loss, at which it is no excuse that the model saw it coming
_GRAVE_SHARE, _GRAVE_RATIO = 0.3, 2.5  # more wrong classes than expected; times the expected error
_WORDS = {
    "coverage_90": "90% intervals' coverage",
    "log_loss": "log loss",
    "mae": "mean absolute error",
}


class HealthReport(Record):
    health: Health
    """Of the latest labelled rows, beside what the model expected of them and its test score."""
    summary: str
    causes: list[Cause] = []
    """If it is `worse`: up to three rules for where the extra error lies."""


class _Measure(NamedTuple):
    """One metric, as a loss in the baseline's units."""

    name: str
    unit: float
    real: float
    noise: float
    """Its standard error."""
    expected: float
    test: float
    usual: float
    """With the validation rows too, unless they are of an earlier time."""
    usual_noise: float

    def exceeds_usual(self, ratio: float, n_errors: float) -> bool:
        margin = n_errors * np.hypot(self.noise, self.usual_noise)
        return bool(self.real > max(self.usual + margin, ratio * self.usual))

    def is_unforeseen(self) -> bool:
        ratio = _LEAST_RATIO_OF_MISSES if self.name == "coverage_90" else _LEAST_RATIO
        bar = max(self.expected + _ABOVE_EXPECTED * self.noise, ratio * self.expected)
        return self.real > bar and self.exceeds_usual(ratio, _ABOVE_USUAL)

    def is_suspect(self) -> bool:
        return self.real > self.expected + self.noise and self.real > self.usual - self.usual_noise

    def has_harder_rows(self) -> bool:
        """A caller's own threshold would move accuracy and cost."""
        is_comparable = self.name in ("log_loss", "mae")
        return is_comparable and self.exceeds_usual(_HARDER_RATIO, _ABOVE_EXPECTED)

    def told(self) -> str:
        real, expected, test = (
            f"{1 - loss:.1%}" if self.name in SHARES else _figure(loss * self.unit)
            for loss in (self.real, self.expected, self.test)
        )
        name = _WORDS.get(self.name, self.name)
        return f"its {name} is {real}, where it expected {expected} and had {test} in its test"


def judge_health(
    baseline: Baseline, sums: np.void, n_ids: int, subject: str, search: Callable[[], list[Cause]]
) -> HealthReport:
    """`sums` are `LOSS_SUMS`. The rows of one id share a label, and so count as one.

    `search` is called only where the sums give cause: a failure in few rows hardly moves them.
    """
    n = min(int(sums["n"]), n_ids)
    measures = _measures(baseline, sums, n) if n >= _FEWEST_FOR_WORSE else []

    def report(health: Health, verdict: str, shown: _Measure) -> HealthReport:
        summary = (
            f"{subject} {verdict}. On its latest {sums['n']:,.0f} labelled rows {shown.told()}."
        )
        if health != "worse" or not causes:
            return HealthReport(health=health, summary=summary)
        summary += f" Look first at the rows where {causes[0].rule.text}."
        return HealthReport(health=health, summary=summary, causes=causes)

    causes = search() if any(map(_Measure.is_suspect, measures)) else []
    if measure := next(filter(_Measure.is_unforeseen, measures), None):
        return report("worse", "does worse than it should", measure)
    if causes and _is_grave(baseline, causes[0], measures, n):
        return report("worse", "fails on some of its rows", measures[0])
    measure = next(filter(_Measure.has_harder_rows, measures), None)
    if measure and not baseline.is_weighted:  # as its test was, and these rows are not
        return report("worse", "does worse because its rows are harder, so look for drift", measure)
    if n < FEWEST_FOR_CALM:
        summary = f"{subject} has too few labels to be judged: {n} of the {FEWEST_FOR_CALM} needed."
        return HealthReport(health="unknown", summary=summary)
    if not measures:
        return HealthReport(health="unknown", summary=f"{subject} has no score to be held to.")
    first, bar = measures[0], max(measures[0].usual, measures[0].expected)
    if first.real > max(1.5 * bar, bar + 0.05):
        return report("unknown", "may do worse, but chance or a few rows could explain it", first)
    return report("ok", "holds up", first)


def _is_grave(baseline: Baseline, cause: Cause, measures: list[_Measure], n_rows: int) -> bool:
    """A weak spot that the model always had is in its usual loss. A new failure adds to that."""
    extra = cause.error - cause.expected_error
    if baseline.target.classes:
        return extra > _GRAVE_SHARE and any(x.exceeds_usual(1, 0.5) for x in measures)
    rise = (measures[0].real - measures[0].usual) * baseline.scale
    is_new = measures[0].exceeds_usual(1, 0.5) and rise > extra * cause.n_rows / n_rows / 2
    return is_new and cause.error > _GRAVE_RATIO * cause.expected_error


def _measures(baseline: Baseline, sums: np.void, n: int) -> list[_Measure]:
    if (scores := baseline.scores) is None:
        return []
    found = []
    for i, (name, unit) in enumerate(units_of(baseline).items()):
        held = [(scores.test or scores.validation).get(name), scores.validation.get(name)]
        if held[0] is None or held[1] is None:
            continue
        real, square, expected = (sums[x][i] / sums["n"] for x in ("real", "squares", "expected"))
        # The interval knows that the rows of one period or entity err together, as these will.
        low, high = (scores.test_intervals or {}).get(name, (0, 0))
        of_test = (high - low) / unit / 3.92 * baseline.n_scored_rows**0.5
        deviation = max(max(square - real**2, 0) ** 0.5, of_test)
        test, validation = (1 - x if name in SHARES else x / unit for x in held if x is not None)
        usual, n_usual = test, baseline.n_scored_rows
        if scores.test and not any(column.orders_rows for column in baseline.columns):
            usual, n_usual = (test + validation) / 2, 2 * n_usual
        noise, usual_noise = deviation / np.sqrt([n, n_usual])
        found.append(_Measure(name, unit, real, noise, expected, test, usual, usual_noise))
    return found


def _figure(number: float) -> str:
    return f"{number:,.0f}" if 100 <= number < 1e12 else f"{number:.3g}"
