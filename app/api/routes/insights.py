"""What a model can tell about itself, and about rows."""

from collections.abc import Callable
from functools import partial
from typing import Annotated

from fastapi import Query, Request, Response
from pydantic_core import to_json

from app.api.auth import guarded_router
from app.api.bodies import files
from app.api.bodies.rows import RowsBody, receive_rows
from app.api.dependencies import IsAdmin, Loaded, Service
from app.api.replies import Piece, Reply
from app.api.schemas.insights import (
    ROWS_OR_DATASET_BODY,
    DriftQuery,
    DriftReport,
    EvaluateQuery,
    EvaluationReport,
    ExplainQuery,
    Explanations,
    ModelComparison,
    ModelFigures,
    NeighboursQuery,
    Prototypes,
    Rules,
    WhatIf,
    WhatIfQuery,
    points_of,
)
from app.api.schemas.predictions import ROWS_BODY
from app.api.work import long_json, long_reply
from app.errors import InvalidRequestError
from app.services.container import Services
from app.services.runtime.control import WorkControl
from app.services.serving.held_out import with_counted_cards
from app.services.serving.insights import at_threshold, drift_of_rows, evaluate_rows, few_rows
from app.services.serving.neighbours import Neighbours, search_dataset
from ptarl_core.base import Record
from ptarl_core.errors import NotSupportedError
from ptarl_core.insight import explain as explain_rows
from ptarl_core.insight import public_prototypes, read_rules, sweep_column
from ptarl_core.model import Model

router = guarded_router("/v1/models", "Insight", "admin")
caller_router = guarded_router("/v1/models", "Insight", "predict")

_ROWS, _ROWS_OR_DATASET = files.documented(ROWS_BODY), files.documented(ROWS_OR_DATASET_BODY)
_FEWER_ROWS = "Send fewer rows at a time."
_FEWER_POINTS = "Send fewer rows at a time, or lower `n_points`."


@caller_router.get("/{ref}/prototypes", response_model=Prototypes)
async def get_prototypes(
    loaded: Loaded, request: Request, services: Service, is_admin: IsAdmin
) -> Response:
    """Each prototype, and the rows that belong to it.

    A prediction is exactly `sum_k coordinates[k] * output_k`, through a softmax for classes.
    A `predict` key gets no `examples`, no rare category, and round numbers in place of cells.
    """
    describe = Model.prototype_cards if is_admin else public_prototypes

    def make() -> Prototypes:
        model = with_counted_cards(services.database, services.settings, loaded)
        return Prototypes(model_id=loaded.id, prototypes=describe(model))

    return await _describe(request, services, make)


@router.get("/{ref}/figures", response_model=ModelFigures)
async def get_figures(loaded: Loaded, request: Request, services: Service) -> Response:
    """The paper's figures for this model, as data."""
    loaded.model.predictor.require_pspace()
    if (figures := loaded.model.figures) is None:
        raise NotSupportedError("This model's file has no figures.")
    return await _describe(
        request, services, lambda: ModelFigures(model_id=loaded.id, **dict(figures))
    )


@router.get("/{ref}/rules", response_model=Rules)
async def get_rules(loaded: Loaded, request: Request, services: Service) -> Response:
    """A single tree as rules. Every row meets exactly one."""
    predictor = loaded.model.predictor
    return await _describe(
        request, services, lambda: Rules(model_id=loaded.id, rules=read_rules(predictor))
    )


@caller_router.post("/{ref}/explain", response_model=Explanations, openapi_extra=_ROWS)
async def explain(
    loaded: Loaded, request: Request, query: Annotated[ExplainQuery, Query()], services: Service
) -> Response:
    """Takes what predict takes. Splits each prediction by prototype and by column."""

    def write(body: RowsBody, reply: Reply, control: WorkControl) -> Response:
        options = body.upload.options(query)
        model, settings = loaded.model, services.settings
        rows = few_rows(settings, model, body.reader(options), options)
        found, warnings = explain_rows(loaded.explainer, rows, options, options.for_class, control)
        control.limit_cost(settings.max_insight_s, _FEWER_ROWS)
        items = reply.json_items(([item] for item in found), rows.table.n_rows)
        return reply.json_object({"model_id": loaded.id}, "explanations", items, warnings=warnings)

    return await _analyse(request, services, write, _FEWER_ROWS)


@caller_router.post("/{ref}/what-if", response_model=WhatIf, openapi_extra=_ROWS)
async def what_if(
    loaded: Loaded, request: Request, query: Annotated[WhatIfQuery, Query()], services: Service
) -> Response:
    """Takes what predict takes. Predicts each row as one column runs over its usual values."""

    def write(body: RowsBody, reply: Reply, control: WorkControl) -> Response:
        options = body.upload.options(query)
        model, settings = loaded.model, services.settings
        rows = few_rows(settings, model, body.reader(options), options)
        reference, column = model.require_reference(), options.column
        sweep = sweep_column(model.predictor, reference, rows, column, options, options.n_points)
        control.limit_cost(settings.max_insight_s, _FEWER_POINTS)
        items: list[Piece] = []
        for n_done, curve in enumerate(sweep.curves, 1):
            before = b',{"points":[' if items else b'{"points":['
            for points in points_of(sweep.values, curve):
                items.append(reply.hold(before + to_json(points, inf_nan_mode="null")[1:-1]))
                before = b","
            items.append(reply.hold(b"]}"))
            reply.reached(n_done / len(sweep.curves))
        fields = {"model_id": loaded.id, "column": sweep.column}
        return reply.json_object(fields, "curves", items, warnings=sweep.warnings)

    return await _analyse(request, services, write, _FEWER_POINTS)


@router.post("/{ref}/neighbours", response_model=Neighbours, openapi_extra=_ROWS)
async def find_neighbours(
    loaded: Loaded, request: Request, query: Annotated[NeighboursQuery, Query()], services: Service
) -> Response:
    """Takes what predict takes. Gives the nearest rows of a dataset, with their true targets."""

    def write(body: RowsBody, reply: Reply, control: WorkControl) -> Response:
        options = body.upload.options(query)
        read, dataset_ref = body.reader(options), options.dataset_id
        found = search_dataset(
            services.database,
            services.settings,
            loaded,
            read,
            options,
            dataset_ref,
            options.k,
            control,
        )
        items = reply.json_items(([row] for row in found.rows), found.n_rows)
        fields = {"model_id": loaded.id, "dataset_id": found.dataset_id}
        return reply.json_object(fields, "rows", items, warnings=found.warnings)

    return await _analyse(request, services, write, "Send fewer rows at a time, or lower `k`.")


@router.post("/{ref}/evaluate", response_model=EvaluationReport, openapi_extra=_ROWS_OR_DATASET)
async def evaluate(
    loaded: Loaded, request: Request, query: Annotated[EvaluateQuery, Query()], services: Service
) -> Response:
    """Scores the model on rows that have its target, or on a stored dataset."""
    other = None if query.against is None else await services.model_cache.get(query.against)

    def write(body: RowsBody, reply: Reply, control: WorkControl) -> Response:
        options = body.upload.options(query)
        if options.against != query.against:
            raise InvalidRequestError("`against` goes in the query, not in the form.")
        read = body.reader(options, may_be_dataset=True)
        found, compared = evaluate_rows(
            services.settings,
            at_threshold(loaded.model, options.threshold),
            other.model if other else None,
            options.metric,
            read,
            control,
            options.by,
            options.given(),
        )
        comparison = None
        if other and compared:
            comparison = ModelComparison(model_id=other.id, **dict(compared))
        return reply.json(
            EvaluationReport(model_id=loaded.id, comparison=comparison, **dict(found))
        )

    return await _analyse(request, services, write)


@router.post("/{ref}/drift", response_model=DriftReport, openapi_extra=_ROWS_OR_DATASET)
async def check_drift(
    loaded: Loaded, request: Request, query: Annotated[DriftQuery, Query()], services: Service
) -> Response:
    """Compares rows, or a stored dataset, with the training data. It needs no labels."""

    def write(body: RowsBody, reply: Reply, control: WorkControl) -> Response:
        options = body.upload.options(query)
        read = body.reader(options, may_be_dataset=True)
        found, warnings = drift_of_rows(
            services.settings, loaded.model, read, options.significance, control
        )
        return reply.json(DriftReport(model_id=loaded.id, warnings=warnings, **dict(found)))

    return await _analyse(request, services, write)


async def _describe(request: Request, services: Services, make: Callable[[], Record]) -> Response:
    """With a thousand prototypes and classes, these hold millions of numbers."""
    return await long_json(request, services.lanes.descriptions, make)


async def _analyse(
    request: Request,
    services: Services,
    write: Callable[[RowsBody, Reply, WorkControl], Response],
    remedy: str = "",
) -> Response:
    """The JSON is written in the lane too: FastAPI would write it on the event loop."""
    lane = services.lanes.insight
    async with receive_rows(request, services, lane) as body:
        return await long_reply(request, lane, partial(write, body), remedy)
