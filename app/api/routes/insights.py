"""What a model can tell about itself, and about rows."""

from collections.abc import Callable
from typing import Annotated

from fastapi import Query, Request, Response
from pydantic_core import to_json

from app.api.auth import guarded_router
from app.api.bodies import files
from app.api.bodies.rows import RowsBody, receive_rows
from app.api.dependencies import IsAdmin, Loaded, Service
from app.api.replies import Piece, Reply, json_object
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
from app.api.work import long_reply
from app.errors import InvalidRequestError
from app.services.container import Services
from app.services.runtime.control import WorkControl
from app.services.serving.insights import FEWER_POINTS, FEWER_ROWS
from app.services.serving.neighbours import FEWER_NEIGHBOURS, Neighbours
from ptarl_core.base import Record
from ptarl_core.errors import NotSupportedError
from ptarl_core.insight import public_prototypes, read_rules
from ptarl_core.model import Model

router = guarded_router("/v1/models", "Insight", "admin")
caller_router = guarded_router("/v1/models", "Insight", "predict")


@caller_router.get("/{ref}/prototypes", response_model=Prototypes)
async def get_prototypes(
    loaded: Loaded, request: Request, services: Service, is_admin: IsAdmin
) -> Response:
    """Each prototype, and the rows that belong to it.

    A prediction is exactly `sum_k coordinates[k] * output_k`, through a softmax for classes.
    A `predict` key gets no `examples`, no rare category, and round numbers in place of cells.
    """
    describe = Model.prototype_cards if is_admin else public_prototypes
    return await _describe(
        request, services, lambda: Prototypes(model_id=loaded.id, prototypes=describe(loaded.model))
    )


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


@caller_router.post(
    "/{ref}/explain", response_model=Explanations, openapi_extra=files.documented(ROWS_BODY)
)
async def explain(
    loaded: Loaded, request: Request, query: Annotated[ExplainQuery, Query()], services: Service
) -> Response:
    """Takes what predict takes. Splits each prediction by prototype and by column."""

    def write(body: RowsBody, reply: Reply, control: WorkControl) -> list[Piece]:
        options = body.upload.options(query)
        n_rows, found, warnings = services.insights.explain(
            loaded.model, body.reader(options), options, options.for_class, control
        )
        items = reply.json_items(([item] for item in found), n_rows)
        return json_object({"model_id": loaded.id}, "explanations", items, warnings=warnings)

    return await _analyse(request, services, write, FEWER_ROWS)


@caller_router.post(
    "/{ref}/what-if", response_model=WhatIf, openapi_extra=files.documented(ROWS_BODY)
)
async def what_if(
    loaded: Loaded, request: Request, query: Annotated[WhatIfQuery, Query()], services: Service
) -> Response:
    """Takes what predict takes. Predicts each row as one column runs over its usual values."""

    def write(body: RowsBody, reply: Reply, control: WorkControl) -> list[Piece]:
        options = body.upload.options(query)
        sweep = services.insights.what_if(
            loaded.model, body.reader(options), options, options.column, options.n_points, control
        )
        items: list[Piece] = []
        for n_done, curve in enumerate(sweep.curves, 1):
            before = b',{"points":[' if items else b'{"points":['
            for points in points_of(sweep.values, curve):
                items.append(reply.hold(before + to_json(points, inf_nan_mode="null")[1:-1]))
                before = b","
            items.append(reply.hold(b"]}"))
            reply.reached(n_done / len(sweep.curves))
        fields = {"model_id": loaded.id, "column": sweep.column}
        return json_object(fields, "curves", items, warnings=sweep.warnings)

    return await _analyse(request, services, write, FEWER_POINTS)


@router.post(
    "/{ref}/neighbours", response_model=Neighbours, openapi_extra=files.documented(ROWS_BODY)
)
async def find_neighbours(
    loaded: Loaded, request: Request, query: Annotated[NeighboursQuery, Query()], services: Service
) -> Response:
    """Takes what predict takes. Gives the nearest rows of a dataset, with their true targets."""

    def write(body: RowsBody, reply: Reply, control: WorkControl) -> list[Piece]:
        options = body.upload.options(query)
        found = services.neighbours.find(
            loaded, body.reader(options), options, options.dataset_id, options.k, control
        )
        items = reply.json_items(([row] for row in found.rows), found.n_rows)
        fields = {"model_id": loaded.id, "dataset_id": found.dataset_id}
        return json_object(fields, "rows", items, warnings=found.warnings)

    return await _analyse(request, services, write, FEWER_NEIGHBOURS)


@router.post(
    "/{ref}/evaluate",
    response_model=EvaluationReport,
    openapi_extra=files.documented(ROWS_OR_DATASET_BODY),
)
async def evaluate(
    loaded: Loaded, request: Request, query: Annotated[EvaluateQuery, Query()], services: Service
) -> Response:
    """Scores the model on rows that have its target, or on a stored dataset."""
    other = None if query.against is None else await services.model_cache.get(query.against)

    def write(body: RowsBody, reply: Reply, control: WorkControl) -> list[Piece]:
        options = body.upload.options(query)
        if options.against != query.against:
            raise InvalidRequestError("`against` goes in the query, not in the form.")
        read = body.reader(options, may_be_dataset=True)
        found, compared = services.insights.evaluate(
            loaded.model, other.model if other else None, options.metric, read, control
        )
        comparison = None
        if other and compared:
            comparison = ModelComparison(model_id=other.id, **dict(compared))
        report = EvaluationReport(model_id=loaded.id, comparison=comparison, **dict(found))
        return [reply.hold(report.model_dump_json().encode())]

    return await _analyse(request, services, write)


@router.post(
    "/{ref}/drift", response_model=DriftReport, openapi_extra=files.documented(ROWS_OR_DATASET_BODY)
)
async def check_drift(
    loaded: Loaded, request: Request, query: Annotated[DriftQuery, Query()], services: Service
) -> Response:
    """Compares rows, or a stored dataset, with the training data. It needs no labels."""

    def write(body: RowsBody, reply: Reply, control: WorkControl) -> list[Piece]:
        options = body.upload.options(query)
        read = body.reader(options, may_be_dataset=True)
        found, warnings = services.insights.drift(loaded.model, read, options.significance, control)
        report = DriftReport(model_id=loaded.id, warnings=warnings, **dict(found))
        return [reply.hold(report.model_dump_json().encode())]

    return await _analyse(request, services, write)


async def _describe(request: Request, services: Services, make: Callable[[], Record]) -> Response:
    """With a thousand prototypes and classes, these hold millions of numbers."""

    def write(reply: Reply, _: WorkControl) -> Response:
        return reply.response([reply.hold(make().model_dump_json().encode())])

    return await long_reply(request, services.lanes.descriptions, write)


async def _analyse(
    request: Request,
    services: Services,
    write: Callable[[RowsBody, Reply, WorkControl], list[Piece]],
    remedy: str = "",
) -> Response:
    """The JSON is written in the lane too: FastAPI would write it on the event loop."""
    lane = services.lanes.insight
    async with receive_rows(request, services, lane) as body:
        return await long_reply(
            request,
            lane,
            lambda reply, control: reply.response(write(body, reply, control)),
            remedy,
        )
