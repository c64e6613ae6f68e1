"""Turns a request into a queued job. What a worker would refuse is refused here."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from app.connections.places import Destination, Source
from app.dispatch import Dispatcher
from app.errors import InvalidRequestError, NotFoundError
from app.settings import Settings
from app.store import blobs, datasets, jobs, models
from app.store.database import Database
from app.store.idempotency import Once, make_once
from app.store.jobs import Draft
from app.store.tables import COMPARE, JobRow, new_id
from ptarl_core.config import (
    CUSTOM_BACKBONE,
    CompareConfig,
    SearchConfig,
    TrainConfig,
    check_size,
    open_space,
)
from ptarl_core.model import Extras, Predictor, check_extras, expected_of
from ptarl_core.preprocessing import Plan, load_for_training, make_plan
from ptarl_core.tables import Column, ReadOptions, TableInfo, match_stored

_CELLS_CHECKED = 2_000_000

C = TypeVar("C", TrainConfig, CompareConfig)

Drafts = tuple[Draft, Sequence[Draft]]
"""A job and its children."""


@dataclass(frozen=True)
class Order:
    """What the kinds that train have in common."""

    dataset_ref: str
    name: str | None
    device: str
    settings_from: str | None = None


@dataclass(frozen=True)
class _Survey:
    dataset_id: str
    info: TableInfo
    columns: list[Column]
    plan: Plan


class Submissions:
    def __init__(self, database: Database, settings: Settings, dispatcher: Dispatcher) -> None:
        self._database, self._settings, self._dispatcher = database, settings, dispatcher

    def submit(self, draft: Callable[[], Drafts], once: Once | None) -> JobRow:
        def make() -> JobRow:
            most = self._settings.max_queued_jobs
            return jobs.create(self._database, *draft(), once=once, max_queued=most)

        job = make_once(self._database, once, JobRow, make)
        self._dispatcher.wake()
        return job

    def train(self, order: Order, config: TrainConfig) -> Drafts:
        return self._training(order, *self._survey(order, config)), ()

    def tune(self, order: Order, config: TrainConfig, options: SearchConfig) -> Drafts:
        open_space(config)
        config, survey = self._survey(order, config)
        draft, task = self._training(order, config, survey), survey.plan.target.task
        chosen = {**dict(options), "metric": config.ranking_metric(options.metric, task)}
        return replace(draft, kind="tune", config=draft.config | chosen), ()

    def compare(self, order: Order, config: CompareConfig) -> Drafts:
        config, survey = self._survey(order, config)
        task, unnamed = survey.plan.target.task, replace(order, name=None)
        candidates, left_out = config.candidates(survey.plan, survey.columns)
        children = [
            replace(self._training(unnamed, c.config, survey), time_weight=c.time_weight)
            for c in candidates
        ]
        chosen = {
            "metric": config.ranking_metric(config.metric, task),
            "algorithms": [candidate.config.algorithm for candidate in candidates],
        }
        stored = config.model_dump(mode="json") | chosen
        warnings = [*survey.plan.warnings, *config.problem_warnings(survey.plan), *left_out]
        return Draft(
            COMPARE, survey.dataset_id, order.device, stored, task, warnings, order.name
        ), children

    def fetch(self, source: Source, name: str | None) -> Drafts:
        """An import. It has its dataset's id from the start."""
        self._settings.connection_for(source)
        stored = {
            "source": source.model_dump(mode="json", exclude_defaults=True),
            "name": datasets.printable(name or source.default_name()),
        }
        return Draft("import", new_id("ds"), "cpu", stored, None, []), ()

    def score(
        self,
        dataset_ref: str,
        model_id: str,
        predictor: Predictor,
        extras: Extras,
        destination: Destination | None = None,
    ) -> Drafts:
        dataset = datasets.get_by_id_or_name(self._database, dataset_ref)
        check_extras(predictor, extras)
        warnings = match_stored(TableInfo(**dataset.info), expected_of(predictor, extras))[1]
        task, stored = predictor.spec.target.task, extras.model_dump(mode="json")
        if destination:
            self._settings.connection_for(destination)
            stored["destination"] = destination.model_dump(exclude_defaults=True)
        return Draft("score", dataset.id, "cpu", stored, task, warnings, model_id=model_id), ()

    def _survey(self, order: Order, config: C) -> tuple[C, _Survey]:
        """Makes the plan that the worker starts from. What new rows could flip stays put."""
        if config.backbone == CUSTOM_BACKBONE:
            raise InvalidRequestError("A custom backbone is code, and only ptarl_core can run it.")
        dataset = datasets.get_by_id_or_name(self._database, order.dataset_ref)
        info, options = TableInfo(**dataset.info), ReadOptions(**dataset.options)
        weights = info.weight_column()
        is_free = weights not in (config.target, *config.ignore_columns, *config.column_types)
        if is_free and not config.weight_column:
            config = config.model_copy(update={"weight_column": weights})
        is_small = info.n_rows * len(info.columns) <= _CELLS_CHECKED
        with blobs.open_blob(self._database, dataset.blob_id) as file:
            table = load_for_training(file, info, options, config, features=is_small)
        plan, card = make_plan(table, config, config.seed), self._earlier_card(order, config.target)
        is_either = {card.get("task"), plan.target.task} == {"multiclass", "regression"}
        if (
            order.settings_from
            and is_either
            and not config.task
            and table.column(config.target).integer
        ):
            config = config.model_copy(update={"task": card["task"]})
            plan = make_plan(table, config, config.seed)
        if plan.target.task == "binary" and card.get("classes") == plan.target.classes:
            was = (
                card["classes"][1] if card.get("positive_class") is None else card["positive_class"]
            )
            config = config.following(was, plan, has_its_settings=bool(order.settings_from))
        return config, _Survey(dataset.id, info, table.columns, plan)

    def _earlier_card(self, order: Order, target: str) -> dict[str, Any]:
        """Of the model that this one is to follow, if there is one with this target."""
        with suppress(NotFoundError):
            if ref := order.settings_from or order.name:
                card = models.get(self._database, ref).card
                return card if card["target"] == target else {}
        return {}

    def _training(self, order: Order, config: TrainConfig, survey: _Survey) -> Draft:
        plan = survey.plan
        config.check_plan(plan, survey.columns)
        check_size(config, plan, survey.columns, survey.info, self._settings.max_model_bytes)
        return Draft(
            kind="train",
            dataset_id=survey.dataset_id,
            device="cpu" if config.method else order.device,
            config=config.model_dump(mode="json"),
            task=plan.target.task,
            warnings=[*plan.warnings, *config.warnings(plan)],
            name=order.name,
        )
