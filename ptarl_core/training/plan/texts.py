"""Tries each column of free text, so that reviews are read, and names and tickets are not."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from ptarl_core.errors import ConfigError, listing
from ptarl_core.preprocessing.plan import DataConfig, IgnoredColumn, Plan
from ptarl_core.preprocessing.text_fitting import score_texts
from ptarl_core.tables.table import Categories, Table
from ptarl_core.training.plan.probe import Probe

_LEAST_GAIN = 0.01  # of the loss. A text costs time in every prediction, and the export to ONNX.
_STANDARD_ERRORS = 3
_TRIED_CHARACTERS = 1_000  # of each text


def without_idle_texts(table: Table, plan: Plan, config: DataConfig) -> Plan:
    texts = [x for x in plan.features if table.column(x).type == "text"]
    tried = [name for name in texts if name not in config.text_columns]
    if not (tried and Probe.can_answer()):
        return plan
    probe = Probe(table, plan)
    sample = replace(plan, y=plan.y[probe.rows], weights=probe.weights)
    columns = dict(probe.values)
    for name in {*texts, *config.text_columns} & columns.keys():
        cells = columns[name]
        assert isinstance(cells, Categories)
        cells = Categories(cells.codes, [text[:_TRIED_CHARACTERS] for text in cells.labels])
        with suppress(ConfigError):  # no word stands in two rows
            columns[name] = score_texts(name, cells, sample, np.arange(len(cells)), probe.parts)
    kept = [name for name in plan.features if name not in tried]
    losses = probe.losses(probe.answers(columns[name] for name in kept))
    for name in [name for name in tried if columns[name] is not probe.values[name]]:
        gains = losses - probe.losses(probe.answers(columns[x] for x in [*kept, name]))
        noise = gains.std() / len(gains) ** 0.5
        if gains.mean() > max(_LEAST_GAIN * losses.mean(), _STANDARD_ERRORS * noise):
            kept, losses = [*kept, name], losses - gains
    if not kept or not (idle := [name for name in tried if name not in kept]):
        return plan
    warning = (
        "These columns of free text did not clearly lower the out-of-fold loss, and are left out: "
        f"{listing(idle, 20)}. To use one even so, name its column in `text_columns`."
    )
    return replace(
        plan,
        features=[name for name in plan.features if name in kept],
        ignored=plan.ignored + [IgnoredColumn(name=name, reason="text") for name in idle],
        warnings=[*plan.warnings, warning],
    )
