"""A model as one HTML page, for those who must approve it. templates/ has its words."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np

from ptarl_core.base.ranking import METRIC_OF_LOSS, as_loss
from ptarl_core.errors import counted
from ptarl_core.insight.disclosure import public_prototypes
from ptarl_core.insight.evaluation import Answered, evaluation_of, scores_by
from ptarl_core.insight.grouping import FEWEST_ROWS, find_column
from ptarl_core.insight.groups import means_of
from ptarl_core.insight.means import ALPHA, Mean
from ptarl_core.insight.scoring import Scored
from ptarl_core.insight.thresholds import ThresholdScores
from ptarl_core.model.file import Model
from ptarl_core.preprocessing.features import SEVERAL_ROWS
from ptarl_core.preprocessing.splits import DataSplit
from ptarl_core.tables.table import Indices

if TYPE_CHECKING:
    import jinja2

_MOST_BINS = 10
_RECALLS = (0.95, 0.9, 0.75, 0.5, 0.25)


@dataclass(frozen=True)
class Origin:
    """What a report says that the model's file does not know."""

    name: str | None = None
    description: str | None = None
    sha256: str | None = None
    """Of the model's file."""
    facts: Mapping[str, object] = field(default_factory=dict)
    data: Mapping[str, object] = field(default_factory=dict)
    """Facts of the training table."""
    missing: Mapping[str, float] = field(default_factory=dict)
    """The share of missing cells in each of its columns."""
    no_data: str = "A model's file does not record which table it was trained on."
    rows: str = "given rows"
    """What the labelled rows are."""
    no_rows: str = "No labelled rows were given."


def report_html(
    model: Model, answered: Answered | None, by: Sequence[str] = (), origin: Origin | None = None
) -> str:
    """It shows no row of the table, and says what it cannot show without labelled rows."""
    card, origin, spec = model.card, origin or Origin(), model.predictor.spec
    names = list(answered.table.values) if answered else [column.name for column in spec.columns]
    by = list(dict.fromkeys(find_column(name, names) for name in by))
    scores, part = card.metrics, "test" if card.metrics.test else "validation"
    shown: dict[str, Any] = {
        "rows": f"{part} rows",
        "n_rows": card.training.n_rows[part],
        "metrics": scores.test or scores.validation,
        "intervals": scores.test_intervals or {},
        "baseline": scores.test_baseline or {},
        "found": None,
    }
    if answered:
        are_scored = origin.rows == "test rows" and bool(scores.test_intervals)
        shown |= {"rows": origin.rows} | _judged(answered, card.split, by, are_scored)
    # A bootstrap of a few rows, or of rows that are all right, is too sure.
    drawn = shown["intervals"].items() if shown["n_rows"] >= FEWEST_ROWS else []
    shown["intervals"] = {name: (low, high) for name, (low, high) in drawn if low < high}
    # R² is measured against the rows' own spread, so its interval tells more than the RMSE's.
    of_task = {"binary": "cost" if card.config.costs else "roc_auc", "multiclass": "accuracy"}
    headline = of_task.get(card.task) or METRIC_OF_LOSS.get(card.config.loss, "r2")
    return _template().render(
        shown,
        card=card,
        origin=origin,
        by=by,
        positive=(spec.target.spellings or [""] * 2)[spec.positive],
        headline=headline,
        settings=card.config.model_dump(
            exclude_defaults=True, exclude={"target", "task", "params"}
        ),
        prototypes=public_prototypes(model) if model.predictor.prototype_names else [],
        sha256=origin.sha256 or hashlib.sha256(model.to_bytes()).hexdigest(),
        today=datetime.now(UTC).date(),
    )


def _judged(
    answered: Answered, split: DataSplit | None, by: list[str], are_scored: bool
) -> dict[str, Any]:
    """`are_scored`: the model's card has the scores of these very rows."""
    scored, blocks = answered.scored, answered.blocks(split)
    found = evaluation_of(answered, split=split)
    shown = {
        "n_rows": found.n_rows,
        "found": found,
        "means": means_of(scored, blocks, np.arange(found.n_rows)),
        "calibration": _calibration(scored, blocks),
        "cuts": _telling_cuts(found.thresholds or [], found.threshold),
        "groups": {name: scores_by(answered, name, split) for name in by},
    }
    if not are_scored:
        shown["metrics"], shown["intervals"] = found.metrics, scored.intervals(blocks)
        shown["baseline"] = scored.baseline(scored.y, scored.weights)
    return shown


def _calibration(scored: Scored, blocks: Indices | None) -> dict[str, Any]:
    """What was forecast and what came true, in bins of the forecast that keep ties together."""
    forecast, truth = scored.values, scored.y - scored.values
    if scored.probabilities is not None and scored.spec.target.task == "binary":
        forecast = scored.probabilities[:, scored.spec.positive]
        truth = scored.y == scored.spec.positive
    elif scored.probabilities is not None:
        forecast, truth = scored.probabilities.max(axis=1), scored.y == scored.values
    n_bins = min(max(len(truth) // (2 * FEWEST_ROWS), 1), _MOST_BINS)
    edges = np.quantile(forecast, np.arange(1, n_bins) / n_bins, method="lower")
    places, bins = np.searchsorted(edges, forecast), list[dict[str, Any]]()
    for rows in (np.flatnonzero(places == k) for k in range(n_bins)):
        weights, inside = scored.row_weights[rows], None if blocks is None else blocks[rows]
        if len(rows) >= SEVERAL_ROWS and (mean := Mean.of(truth[rows], weights, inside)):
            said = float(forecast[rows] @ (weights / weights.sum()))
            shift = 0 if mean.is_rate else said
            low, high = (shift + end for end in mean.interval(ALPHA / n_bins))
            true = {"outcome": shift + mean.value, "ends": (low, high)}
            bins.append(
                {"n_rows": len(rows), "said": said, "is_off": not low <= said <= high, **true}
            )
    ends = [x for each in bins for x in (each["said"], *each["ends"])] or [0.0]
    span = max(ends) - min(ends) or abs(ends[0]) or 1.0
    unit = 10 ** np.floor(np.log10(span / 5))
    step = next(unit * k for k in (1, 2, 5, 10) if unit * k >= span / 5)
    first = np.floor(min(ends) / step)
    ticks = np.arange(first, max(np.ceil(max(ends) / step), first + 1) + 1) * step
    return {"bins": bins, "ticks": ticks.tolist()}


def _telling_cuts(cuts: list[ThresholdScores], in_force: float | None) -> list[ThresholdScores]:
    """The model's own, and the highest that find certain shares of the positive rows."""
    wanted = {in_force}
    for recall in _RECALLS:
        wanted.add(max((cut.threshold for cut in cuts if (cut.recall or 0) >= recall), default=0))
    return [cut for cut in cuts if cut.threshold in wanted]


def _number(value: float | None, scale: float = 0) -> str:
    """To the third digit of `scale`, or else to its own."""
    if value is None:
        return "n/a"
    size = abs(scale or value)
    if size and not 1e-6 < size < 1e15:
        return f"{value:.3g}"
    n_decimals = (
        0 if size == 0 or (not scale and value % 1 == 0) else 2 - int(np.floor(np.log10(size)))
    )
    return f"{value:z,.{max(n_decimals, 0)}f}"


def _percent(share: float | None) -> str:
    if share is None:
        return "n/a"
    return f"{share:.3%}" if 0 < share < 0.0005 or 0.9995 < share < 1 else f"{share:.1%}"


@cache
def _template() -> "jinja2.Template":
    import jinja2  # which an idle server is spared

    loader = jinja2.PackageLoader("ptarl_core.insight")
    pages = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined)
    pages.globals.update(
        number=_number,
        percent=_percent,
        points=lambda share: _percent(share).rstrip("%"),
        count="{:,}".format,
        counted=counted,
        as_loss=as_loss,
        several=SEVERAL_ROWS,
        fewest=FEWEST_ROWS,
    )
    return pages.get_template("report.html")
