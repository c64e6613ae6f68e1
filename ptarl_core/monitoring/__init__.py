"""A served model's rows and late labels -> sums that add up over any period -> a report."""

from ptarl_core.monitoring.baseline import Baseline
from ptarl_core.monitoring.facts import answers_of, cells_of, facts_of, read_facts
from ptarl_core.monitoring.labels import LabelCell, id_text, read_labels, truths_of
from ptarl_core.monitoring.report import Section, make_section
from ptarl_core.monitoring.tally import add_packed, empty_tally, pack, tally_of

__all__ = [
    "Baseline",
    "LabelCell",
    "Section",
    "add_packed",
    "answers_of",
    "cells_of",
    "empty_tally",
    "facts_of",
    "id_text",
    "make_section",
    "pack",
    "read_facts",
    "read_labels",
    "tally_of",
    "truths_of",
]
