"""A tree's leaves as rules, in the user's column names and units."""

import json
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from ptarl_core.base.record import Record
from ptarl_core.classical.forest import Forest
from ptarl_core.preprocessing.encoder import Encoder
from ptarl_core.preprocessing.features import (
    FIRST_CATEGORY,
    MISSING,
    OTHER,
    SECONDS_A_DAY,
    CategoryFeature,
    NumberFeature,
    Part,
)
from ptarl_core.preprocessing.scaling import Knots
from ptarl_core.tables.cells.conversion import label_cell
from ptarl_core.tables.cells.dates import format_date
from ptarl_core.tables.schema import Cell, Column

_FLOAT32_SECONDS = 256  # how far float32 may move a date of this century


class Condition(Record):
    column: str
    part: Part = "value"
    """Of a date: `year`, `month`, `day`, `weekday` (Monday is 0), `day_of_year` or `hour`.
    Of a text: `score`."""
    above: float | str | None = None
    at_most: float | str | None = None
    values: list[Cell] | None = None
    """For a categorical column, those that meet it. Empty if only a missing cell does."""
    missing: bool
    """Whether a missing cell meets it."""
    unseen: bool | None = None
    """Whether a category that training did not keep meets it."""
    text: str


@dataclass(frozen=True)
class Span:
    above: float = -math.inf
    at_most: float = math.inf
    missing: bool = True


def leaf_conditions(
    tree: Forest, encoder: Encoder, columns: list[Column]
) -> Iterator[tuple[int, list[Condition]]]:
    """Each leaf, with one condition for each feature on the way to it."""
    by_name, n_numbers = {column.name: column for column in columns}, len(encoder.numbers)
    n_branches = tree.n_branches()

    def describe(feature: int, limit: Span | np.ndarray) -> Condition:
        if isinstance(limit, Span):
            number, knots = encoder.numbers[feature], encoder.knots[feature]
            above, at_most = (_in_units(end, knots) for end in (limit.above, limit.at_most))
            return on_number(number, by_name[number.column], Span(above, at_most, limit.missing))
        category = encoder.categories[feature - n_numbers]
        return on_category(category, by_name[category.column], limit)

    waiting: list[tuple[int, dict[int, Span | np.ndarray]]] = [(int(tree.roots[0]), {})]
    while waiting:
        node, limits = waiting.pop()
        if node < 0:
            yield ~node, [describe(feature, limit) for feature, limit in limits.items()]
            continue
        feature, threshold = int(tree.features[node]), float(tree.thresholds[node])
        branches = tree.branches[tree.starts[node] :][: n_branches[node]]
        for child in reversed(dict.fromkeys(branches.tolist())):
            leads = branches == child
            if feature < n_numbers:
                span = limits.get(feature, Span())
                assert isinstance(span, Span)
                waiting.append((child, limits | {feature: _narrow(span, threshold, leads)}))
                continue
            table = tree.design.table(feature - n_numbers)
            ways = table if math.isnan(threshold) else table > threshold
            source = n_numbers + int(tree.design.sources[feature - n_numbers])
            allowed = leads[ways.astype(np.int64)] & limits.get(source, True)
            waiting.append((child, limits | {source: allowed}))


def as_text(conditions: list[Condition]) -> str:
    return " and ".join(condition.text for condition in conditions) or "always"


def _in_units(threshold: float, knots: Knots) -> float:
    """The roundest number that is encoded as this one."""
    if knots.is_range or math.isinf(threshold):
        is_short = float(np.float32(threshold)) == threshold and abs(threshold) < 2**24
        return float(str(np.float32(threshold))) if is_short else threshold
    exact = float(np.interp(threshold, knots.y, knots.x))
    rounded = (float(f"{exact:.{digits}g}") for digits in range(1, 17))
    return next((x for x in rounded if np.float32(np.interp(x, *knots)) == threshold), exact)


def _narrow(span: Span, threshold: float, leads: np.ndarray) -> Span:
    if not leads[0]:
        span = replace(span, above=max(span.above, threshold))
    if not leads[1]:
        span = replace(span, at_most=min(span.at_most, threshold))
    return replace(span, missing=span.missing and bool(leads[2]))


def on_number(feature: NumberFeature, column: Column, span: Span) -> Condition:
    name = column.name
    if feature.part == "is_missing":
        span = Span(missing=False) if span.at_most < 1 else Span(math.inf)
    elif feature.part != "value":
        name = f"{feature.part.replace('_', ' ')} of {name}"
        name += f" for {feature.subject}" if feature.subject else ""
    common = {"column": column.name, "missing": span.missing}
    common["part"] = "value" if feature.part == "is_missing" else feature.part
    if span.above >= span.at_most:
        return Condition(**common, values=[], text=f"{column.name} is missing")
    above, at_most = (_bound(bound, feature, column) for bound in (span.above, span.at_most))
    unit = f" {column.unit}" if column.unit else ""
    low, high = (f"{bound}".removesuffix(".0") + unit for bound in (above, at_most))
    if above is None:
        text = f"{name} is not missing" if at_most is None else f"{name} <= {high}"
    else:
        text = f"{name} > {low}" if at_most is None else f"{low} < {name} <= {high}"
    if span.missing and feature.has_missing and feature.part != "score":
        text = f"({text} or missing)"
    return Condition(**common, above=above, at_most=at_most, text=text)


def _bound(value: float, feature: NumberFeature, column: Column) -> float | str | None:
    if math.isinf(value):
        return None
    if column.type != "datetime" or feature.part != "value":
        return value
    if column.resolution == "date":
        value = (value + _FLOAT32_SECONDS) // SECONDS_A_DAY * SECONDS_A_DAY
    return format_date(math.floor(value), column.resolution, column.zone)


def on_category(feature: CategoryFeature, column: Column, allowed: np.ndarray) -> Condition:
    def labels(meets: np.ndarray) -> list[Cell]:
        return [label_cell(feature.categories[i], column) for i in np.flatnonzero(meets)]

    def shown(cells: list[Cell]) -> str:
        texts = ", ".join(json.dumps(cell, ensure_ascii=False) for cell in cells)
        return texts if len(cells) == 1 else f"one of {texts}"

    inside, outside = labels(allowed[FIRST_CATEGORY:]), labels(~allowed[FIRST_CATEGORY:])
    takes_missing, takes_rare = (
        allowed[MISSING] and feature.has_missing,
        allowed[OTHER] and feature.has_rare,
    )
    ways = (
        [shown(inside)] * bool(inside)
        + ["rare"] * bool(takes_rare)
        + ["missing"] * bool(takes_missing)
    )
    if allowed[OTHER] and len(outside) < len(inside) and (outside or not allowed[MISSING]):
        ways = ["missing"] * bool(takes_missing) + [
            f"not {shown(outside) if outside else 'missing'}"
        ]
        if outside and feature.has_missing and not takes_missing:
            ways = [f"neither missing nor {shown(outside)}"]
    text = f"{column.name} is {' or '.join(ways) or 'new'}"
    return Condition(
        column=column.name,
        values=inside,
        missing=bool(allowed[MISSING]),
        unseen=bool(allowed[OTHER]),
        text=f"({text})" if len(ways) > 1 else text,
    )
