"""What every other folder stands on. Importing it does not load torch."""

from ptarl_core.base.callback import EpochRecord
from ptarl_core.base.device_probe import probe_device
from ptarl_core.base.devices import first_line, resolve_device
from ptarl_core.base.parts import Bundle, Helpers, JobPart, Parts
from ptarl_core.base.progress import ProgressBar
from ptarl_core.base.ranking import HIGHER_IS_BETTER, Loss, Metric, as_loss
from ptarl_core.base.record import Record
from ptarl_core.base.threads import limit_threads, scoring_threads, usable_cores

__all__ = [
    "HIGHER_IS_BETTER",
    "Bundle",
    "EpochRecord",
    "Helpers",
    "JobPart",
    "Loss",
    "Metric",
    "Parts",
    "ProgressBar",
    "Record",
    "as_loss",
    "first_line",
    "limit_threads",
    "probe_device",
    "resolve_device",
    "scoring_threads",
    "usable_cores",
]
