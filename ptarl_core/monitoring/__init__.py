"""A served model's rows and late labels -> sums that add up over any period -> a report."""

from ptarl_core.monitoring.baseline import TALLY_VERSION, Baseline
from ptarl_core.monitoring.causes import Cause, find_causes
from ptarl_core.monitoring.facts import (
    answers_of,
    cells_of,
    facts_of,
    read_facts,
    table_of_cells,
    with_segments,
)
from ptarl_core.monitoring.health import Health, HealthReport, judge_health
from ptarl_core.monitoring.labels import (
    Labels,
    id_spellings,
    id_text,
    label_for,
    read_labels,
    relabeller,
    sampled,
    truths_of,
)
from ptarl_core.monitoring.report import Section, make_section
from ptarl_core.monitoring.tally import add_packed, empty_tally, named_sums, pack, tally_of

__all__ = [
    "TALLY_VERSION",
    "Baseline",
    "Cause",
    "Health",
    "HealthReport",
    "Labels",
    "Section",
    "add_packed",
    "answers_of",
    "cells_of",
    "empty_tally",
    "facts_of",
    "find_causes",
    "id_spellings",
    "id_text",
    "judge_health",
    "label_for",
    "make_section",
    "named_sums",
    "pack",
    "read_facts",
    "read_labels",
    "relabeller",
    "sampled",
    "table_of_cells",
    "tally_of",
    "truths_of",
    "with_segments",
]
