"""Whether rows differ from the training rows, judged without labels."""

import numpy as np
import scipy  # its parts load on first use, which an idle server is spared

from ptarl_core.base.record import Record
from ptarl_core.insight.shifts import (
    SIGNIFICANCE,
    Shift,
    Verdict,
    any_of,
    gap_shift,
    judge,
    watched,
)
from ptarl_core.model.answers import Progress, predict_in_parts
from ptarl_core.model.manifest import Importance
from ptarl_core.model.predictor import Predictor
from ptarl_core.model.reference import Reference
from ptarl_core.preprocessing.encoder import Encoded
from ptarl_core.tables.table import Floats, Table

_COORDINATE_ROWS = 5_000
_TRANSPORT_ROWS = 500
_SMALLEST_MOVE = 1e-3
_SAME_VALUE = 1e-3  # of a sample's range


class ColumnDrift(Record):
    name: str
    score: float
    """From 0 to 1: the largest gap between the two distributions, as a share of the rows."""
    p_value: float
    """Corrected for the number of tests."""
    drifted: bool
    """Whether its shift is significant, and also large enough to matter."""
    importance: float | None
    """Its share of the model's `feature_importance`, if that was measured."""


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
    verdict: Verdict
    drifted: bool
    n_rows: int
    columns: list[ColumnDrift]
    """Those that drifted first, and then by importance."""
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
    importance: list[Importance] | None = None,
) -> Drift:
    columns, shifts = watched(reference.columns, predictor, importance), []
    counts = [column.count(table.values[column.name], predictor.encoder) for column in columns]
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
        shifts = _prototype_shifts(predictor, *tested)
    verdict, of_columns, of_prototypes = judge(columns, counts, shifts, significance)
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
                **finding,
            )
            for k, finding in enumerate(of_prototypes)
        ]
    return Drift(
        verdict=verdict,
        drifted=verdict == "drifted",
        n_rows=table.n_rows,
        columns=[ColumnDrift(**finding) for finding in of_columns],
        prototypes=prototypes,
        transport_distance=distance,
        usual_transport_distance=usual,
    )


def _coordinates(predictor: Predictor, rows: Encoded, progress: Progress | None) -> Floats:
    coordinates = np.empty((len(rows), len(predictor.prototype_names)))
    for part, predictions in predict_in_parts(predictor, rows, progress):
        coordinates[part] = predictions.coordinates
    return coordinates


def _prototype_shifts(predictor: Predictor, before: Floats, after: Floats) -> list[Shift]:
    after = after.round(6)  # as the reference is stored
    shifts = list(map(_sample_shift, before.T, after.T))
    # A segment's coordinate says little of where in it the answers lie, so they get a test too.
    outputs, leads = predictor.require_pspace(), (before.argmax(axis=1), after.argmax(axis=1))
    for k in range(len(predictor.spec.segments or [])):
        heights = outputs[:, outputs[k].argmax()] - (outputs.shape[1] > 1) * outputs.mean(axis=1)
        answers = [
            rows[lead == k] @ heights for rows, lead in zip((before, after), leads, strict=True)
        ]
        if all(map(len, answers)):
            shifts[k] = any_of(shifts[k], _sample_shift(*answers))
    return shifts


def _sample_shift(before: Floats, after: Floats) -> Shift:
    """Values that are all but equal count as equal, since many rows may share one."""
    before, after = np.sort(before), np.sort(after)
    slack = _SAME_VALUE * (before[-1] - before[0]) + 2e-6
    gaps = (
        np.arange(1, len(a) + 1) / len(a) - np.searchsorted(b, a + slack, "right") / len(b)
        for a, b in ((before, after), (after, before))
    )
    return gap_shift(max(0, *map(np.max, gaps)), len(before), len(after))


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
