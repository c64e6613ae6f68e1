"""A served model's rows and late labels -> sums that add up over any period -> a report."""

from ptarl_core.monitoring.baseline import Baseline
from ptarl_core.monitoring.facts import answers_of, cells_of, facts_of, read_facts
from ptarl_core.monitoring.labels import (
    Labels,
    id_spellings,
    id_text,
    label_for,
    read_labels,
    relabeller,
    truths_of,
)
from ptarl_core.monitoring.report import Section, make_section
from ptarl_core.monitoring.tally import add_packed, empty_tally, pack, tally_of

__all__ = [
    "Baseline",
    "Labels",
    "Section",
    "add_packed",
    "answers_of",
    "cells_of",
    "empty_tally",
    "facts_of",
    "id_spellings",
    "id_text",
    "label_for",
    "make_section",
    "pack",
    "read_facts",
    "read_labels",
    "relabeller",
    "tally_of",
    "truths_of",
]
