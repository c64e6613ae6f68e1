"""Whether rows differ from the training rows, judged without labels.

Each column, and each prototype's coordinate, gets a two-sample test. Holm's correction holds the
chance of any false alarm, over all of them together, to `significance`.
"""

import numpy as np
import scipy  # its parts load on first use, which an idle server is spared

from ptarl_core.base.record import Record
from ptarl_core.model.answers import Progress, predict_in_parts
from ptarl_core.model.predictor import Predictor
from ptarl_core.model.reference import ColumnReference, Reference
from ptarl_core.preprocessing.encoder import Encoded, Encoder
from ptarl_core.preprocessing.features import MISSING, OTHER
from ptarl_core.tables.table import Floats, Indices, Table, Values

SIGNIFICANCE = 0.01

_FEWEST_EXPECTED = 10
_COORDINATE_ROWS = 5_000
_TRANSPORT_ROWS = 500
_SMALLEST_MOVE = 1e-3


class ColumnDrift(Record):
    name: str
    score: float
    """From 0 to 1: the largest gap between the two distributions, as a share of the rows."""
    p_value: float
    """Corrected for the number of tests."""
    drifted: bool


class Move(Record):
    index: int
    mass: float


class PrototypeDrift(Record):
    index: int
    reference_share: float
    """Its mean coordinate over validation rows."""
    share: float
    """Its mean coordinate over these rows."""
    change: float
    moved_to: list[Move]
    """Where its mass went, net, under the cheapest transport."""
    p_value: float
    drifted: bool


class Drift(Record):
    drifted: bool
    n_rows: int
    columns: list[ColumnDrift]
    """The largest score first."""
    prototypes: list[PrototypeDrift] | None
    """Null, like the distances, for a model with no P-Space."""
    transport_distance: float | None
    """From 0 to 1: the mass that must move between prototypes to turn one set into the other."""
    usual_transport_distance: float | None
    """The same after the two sets are shuffled together: what sampling alone gives."""


def measure_drift(
    predictor: Predictor,
    reference: Reference,
    table: Table,
    significance: float = SIGNIFICANCE,
    progress: Progress | None = None,
) -> Drift:
    found = [_compare(c, table.values[c.name], predictor.encoder) for c in reference.columns]
    p_values, n_columns = [p for _, p in found], len(found)
    before = after = None
    if reference.coordinates is not None:
        rows = np.random.default_rng(0).permutation(table.n_rows)[:_COORDINATE_ROWS]
        before = np.array(reference.coordinates)
        encoded = predictor.encoder.encode(table, rows)
        tested = before, (after := _coordinates(predictor, encoded, progress))
        if reference.network_coordinates is not None:
            network = predictor.first_network()
            tested = (
                np.array(reference.network_coordinates),
                _coordinates(network, encoded, progress),
            )
        p_values += _prototype_p(predictor, *tested)
    corrected = holm(np.array(p_values))
    columns = [
        ColumnDrift(name=column.name, score=score, p_value=p, drifted=p <= significance)
        for column, (score, _), p in zip(reference.columns, found, corrected, strict=False)
    ]
    prototypes = distance = usual = None
    if before is not None and after is not None:
        ends = before[:_TRANSPORT_ROWS], after[:_TRANSPORT_ROWS]
        distance, flows = _transport(*ends)
        mixed = np.random.default_rng(0).permutation(np.concatenate(ends))
        usual = _transport(mixed[: len(ends[0])], mixed[len(ends[0]) :])[0]
        prototypes = [
            PrototypeDrift(
                index=k,
                reference_share=before[:, k].mean(),
                share=after[:, k].mean(),
                change=after[:, k].mean() - before[:, k].mean(),
                moved_to=[
                    Move(index=int(j), mass=flows[k, j])
                    for j in np.argsort(-flows[k])[: np.count_nonzero(flows[k] >= _SMALLEST_MOVE)]
                ],
                p_value=p,
                drifted=p <= significance,
            )
            for k, p in enumerate(corrected[n_columns:])
        ]
    return Drift(
        drifted=min(corrected) <= significance,
        n_rows=table.n_rows,
        columns=sorted(columns, key=lambda column: -column.score),
        prototypes=prototypes,
        transport_distance=distance,
        usual_transport_distance=usual,
    )


def _coordinates(predictor: Predictor, rows: Encoded, progress: Progress | None) -> Floats:
    coordinates = np.empty((len(rows), len(predictor.prototype_names)))
    for part, predictions in predict_in_parts(predictor, rows, progress):
        coordinates[part] = predictions.coordinates
    return coordinates


def _compare(column: ColumnReference, values: Values, encoder: Encoder) -> tuple[float, float]:
    return compare_bins(column, np.bincount(column.bins_of(values, encoder), None, column.n_bins))


def compare_bins(column: ColumnReference, after: Indices) -> tuple[float, float]:
    """The gap, and its p-value. `after` counts new rows by `column.bins_of`."""
    if column.is_entity:
        return 0.0, 1.0
    before = np.array(column.counts)
    if column.cuts is None:
        gap = np.abs(before / before.sum() - after / after.sum()).sum() / 2
        return gap, _counts_p(before, after)
    n_before, n_known, n_missing = before.sum(), after[:-1].sum(), after[-1]
    gap = abs(column.n_missing / (column.n_missing + n_before) - n_missing / after.sum())
    p = share_p(column.n_missing, n_before, n_missing, n_known)
    if n_known and column.cuts:
        # Kolmogorov-Smirnov at the cuts alone, and just under the first, which can only understate.
        widest = np.abs(after[:-2].cumsum() / n_known - np.cumsum([0, *before]) / n_before).max()
        gap, p = max(gap, widest), min(p, _ks_p(widest, n_before, n_known))
    return gap, min(1.0, 2 * p)


def _counts_p(before: np.ndarray, after: np.ndarray) -> float:
    """Chi-squared on the common categories; exact tests on what that cannot judge."""
    n_before, n_after = before.sum(), after.sum()
    is_common = (before + after) * min(n_before, n_after) / (n_before + n_after) >= _FEWEST_EXPECTED
    rest = before[~is_common].sum(), after[~is_common].sum()
    alone = [(before[code], after[code]) for code in (after.argmax(), OTHER, MISSING)]
    p_values = [share_p(b, n_before - b, a, n_after - a) for b, a in (*alone, rest)]
    p_values[0] *= np.count_nonzero(before + after)  # it was picked from them all
    if is_common.sum() > 1:
        p_values.append(scipy.stats.chi2_contingency([before[is_common], after[is_common]]).pvalue)
    return min(1.0, min(p_values) * len(p_values))


def share_p(hits: int, misses: int, new_hits: int, new_misses: int) -> float:
    if not hits + new_hits or not misses + new_misses:
        return 1.0
    shape = hits + misses + new_hits + new_misses, hits + new_hits, new_hits + new_misses
    tails = (
        scipy.stats.hypergeom.cdf(new_hits, *shape),
        scipy.stats.hypergeom.sf(new_hits - 1, *shape),
    )
    return min(1.0, 2 * min(tails))


def _prototype_p(predictor: Predictor, before: Floats, after: Floats) -> list[float]:
    after = after.round(6)  # as the reference is stored
    p_values = list(map(_sample_p, before.T, after.T))
    # A segment's coordinate says little of where in it the answers lie, so they get a test too.
    outputs, leads = predictor.require_pspace(), (before.argmax(axis=1), after.argmax(axis=1))
    for k in range(len(predictor.spec.segments or [])):
        heights = outputs[:, outputs[k].argmax()] - (outputs.shape[1] > 1) * outputs.mean(axis=1)
        answers = [
            rows[lead == k] @ heights for rows, lead in zip((before, after), leads, strict=True)
        ]
        if all(map(len, answers)):
            p_values[k] = min(1.0, 2 * min(p_values[k], _sample_p(*answers)))
    return p_values


def _sample_p(before: Floats, after: Floats) -> float:
    before, after = np.sort(before), np.sort(after)
    points = np.concatenate([before, after])
    below = [np.searchsorted(sample, points, "right") / len(sample) for sample in (before, after)]
    return _ks_p(np.abs(below[0] - below[1]).max(), len(before), len(after))


def _ks_p(gap: float, n: int, m: int) -> float:
    return float(scipy.special.kolmogorov(gap * np.sqrt(n * m / (n + m))))


def holm(p_values: Floats) -> list[float]:
    order = np.argsort(p_values)
    corrected = np.empty_like(p_values)
    corrected[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return corrected.clip(max=1).tolist()


def _transport(before: Floats, after: Floats) -> tuple[float, Floats]:
    """The earth mover's distance, and the net mass that it takes from each prototype to each."""
    # Repeated to one size, the two sets are best moved by a matching, row to row.
    smaller, larger = sorted(map(len, (before, after)))
    size = larger // smaller * smaller
    before, after = (rows[np.arange(size) % len(rows)] for rows in (before, after))
    costs = scipy.spatial.distance.cdist(before, after, "cityblock") / 2
    i, j = scipy.optimize.linear_sum_assignment(costs)
    change, moved = after[j] - before[i], costs[i, j]
    flows = ((-change).clip(0) / moved.clip(1e-12)[:, None]).T @ change.clip(0) / size
    return float(moved.mean()), (flows - flows.T).clip(0)
