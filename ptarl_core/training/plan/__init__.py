"""The first stage: what to learn, and what the next rows will be like."""

from dataclasses import replace

import numpy as np

from ptarl_core.config.training import TrainConfig
from ptarl_core.errors import ConfigError, quote
from ptarl_core.preprocessing.plan import Plan, make_plan, named_split, split_again
from ptarl_core.preprocessing.splits import DataSplit
from ptarl_core.tables.table import Table
from ptarl_core.training.plan.change import with_change
from ptarl_core.training.plan.copies import find_copies
from ptarl_core.training.plan.entities import find_entity
from ptarl_core.training.plan.slips import without_slips
from ptarl_core.training.plan.texts import without_idle_texts
from ptarl_core.training.plan.time import find_time

_COPIES = " Rows that repeat one another stay together."
_COPIES_APART = (
    "Some test rows repeat rows that the split column gives to training, which flatters the test "
    "scores."
)


def plan_run(table: Table, config: TrainConfig) -> Plan:
    """The same for every algorithm, so that a comparison's candidates agree on it."""
    plan = without_slips(table, make_plan(table, config, config.seed), config)
    plan = without_idle_texts(table, _with_split(table, plan, config), config)
    if config.split_by == "random" or plan.split.by == "time":
        return plan
    return with_change(table, plan)


def _with_split(table: Table, plan: Plan, config: TrainConfig) -> Plan:
    """Unless the job names its split, the table's own structure decides it."""
    if config.split_by == "random":
        return plan
    plan = replace(plan, copies=(copies := find_copies(table, plan)))
    if plan.split.by == "column" and copies is not None:
        is_apart = np.isin(copies[plan.rows["test"]], copies[plan.rows["train"]]).any()
        return replace(
            plan, blocks=copies, warnings=plan.warnings + [_COPIES_APART] * int(is_apart)
        )
    if plan.split.by in ("column", "group"):
        return plan
    rows = plan.labelled_rows()
    rows = rows if copies is None else np.sort(rows[np.unique(copies[rows], return_index=True)[1]])
    entity = find_entity(table, plan, config, rows)
    name, aliases = (entity.column, entity.aliases) if entity else (None, [])
    time, is_harder = (
        (config.time_column, True) if config.time_column else find_time(table, plan, config, rows)
    )
    splits = [_by_time(time, name)] if time and is_harder else []
    splits += [_by_entity(entity.column, entity.constants)] if entity else []
    for split in splits:
        try:
            return split_again(plan, table, config, split, name, aliases)
        except ConfigError:  # such as a class that only the later rows have
            if config.time_column:
                return plan
    reason = "No column orders the rows in time or names an entity"
    if time:
        reason = f"Later rows by {quote(time)} are no harder to predict than the others"
    reason += ", so rows were held out at random." + _COPIES * (copies is not None)
    split = DataSplit(by="random", column=None, reason=reason)
    return replace(plan, split=split) if copies is None else split_again(plan, table, config, split)


def _by_time(column: str, entity: str | None) -> DataSplit:
    split = named_split("time", column)
    more = f" They have as many new values of {quote(entity)} as that period had." if entity else ""
    return split.model_copy(update={"reason": split.reason + more})


def _by_entity(column: str, constants: list[str]) -> DataSplit:
    split, why = named_split("group", column), "entity: its values repeat"
    if constants:
        verb = "stay" if constants[1:] else "stays"
        why += f", and {' and '.join(map(quote, constants[:2]))} {verb} the same within each"
    return split.model_copy(update={"reason": split.reason.replace("entity.", f"{why}.")})
