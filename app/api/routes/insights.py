"""What a model can tell about itself, and about rows."""

from typing import Annotated

from fastapi import Query, Request, Response

from app.api.auth import guarded_router
from app.api.bodies import files
from app.api.bodies.rows import receive_rows
from app.api.dependencies import Loaded, Service
from app.api.schemas.insights import (
    ROWS_OR_DATASET_BODY,
    DriftQuery,
    DriftReport,
    EvaluationReport,
    ExplainQuery,
    Explanations,
    Figures,
    NeighboursQuery,
    Prototypes,
    Rules,
    WhatIf,
    WhatIfQuery,
)
from app.api.schemas.predictions import ROWS_BODY
from app.services.neighbours import Neighbours
from ptarl_core.base import Record
from ptarl_core.errors import NotSupportedError
from ptarl_core.insight import read_rules
from ptarl_core.tables import FileOptions

router = guarded_router("/v1/models", "Insight", "admin")
caller_router = guarded_router("/v1/models", "Insight", "predict")


@caller_router.get("/{ref}/prototypes")
def get_prototypes(loaded: Loaded) -> Prototypes:
    """Each prototype, and the rows that belong to it.

    A prediction is exactly `sum_k coordinates[k] * output_k`, through a softmax for classes.
    """
    return Prototypes.of(loaded.id, loaded.model)


@router.get("/{ref}/figures")
def get_figures(loaded: Loaded) -> Figures:
    """The paper's figures for this model, as data."""
    loaded.model.predictor.require_pspace()
    if loaded.model.figures is None:
        raise NotSupportedError("This model's file has no figures.")
    return Figures(model_id=loaded.id, **dict(loaded.model.figures))


@router.get("/{ref}/rules")
def get_rules(loaded: Loaded) -> Rules:
    """A single tree as rules. Every row meets exactly one."""
    return Rules(model_id=loaded.id, rules=read_rules(loaded.model.predictor))


@caller_router.post(
    "/{ref}/explain", response_model=Explanations, openapi_extra=files.documented(ROWS_BODY)
)
async def explain(
    loaded: Loaded, request: Request, query: Annotated[ExplainQuery, Query()], services: Service
) -> Response:
    """Takes what predict takes. Splits each prediction by prototype and by column."""

    def work() -> Response:
        options = body.upload.options(query)
        found, warnings = services.insights.explain(
            loaded.model, body.reader(options), options, options.for_class
        )
        return _as_json(Explanations(model_id=loaded.id, explanations=found, warnings=warnings))

    async with receive_rows(request, services) as body:
        return await body.on_a_thread(work, is_heavy=True)


@caller_router.post(
    "/{ref}/what-if", response_model=WhatIf, openapi_extra=files.documented(ROWS_BODY)
)
async def what_if(
    loaded: Loaded, request: Request, query: Annotated[WhatIfQuery, Query()], services: Service
) -> Response:
    """Takes what predict takes. Predicts each row as one column runs over its training values."""

    def work() -> Response:
        options = body.upload.options(query)
        sweep = services.insights.what_if(
            loaded.model, body.reader(options), options, options.column, options.n_points
        )
        return _as_json(WhatIf.of(loaded.id, sweep))

    async with receive_rows(request, services) as body:
        return await body.on_a_thread(work, is_heavy=True)


@router.post(
    "/{ref}/neighbours", response_model=Neighbours, openapi_extra=files.documented(ROWS_BODY)
)
async def find_neighbours(
    loaded: Loaded, request: Request, query: Annotated[NeighboursQuery, Query()], services: Service
) -> Response:
    """Takes what predict takes. Gives the nearest rows of a dataset, with their true targets."""

    def work() -> Response:
        options = body.upload.options(query)
        read = body.reader(options)
        return _as_json(
            services.neighbours.find(loaded, read, options, options.dataset_id, options.k)
        )

    async with receive_rows(request, services) as body:
        return await body.on_a_thread(work, is_heavy=True)


@router.post("/{ref}/evaluate", openapi_extra=files.documented(ROWS_OR_DATASET_BODY))
async def evaluate(
    loaded: Loaded, request: Request, query: Annotated[FileOptions, Query()], services: Service
) -> EvaluationReport:
    """Scores the model on rows that have its target, or on a stored dataset."""

    def work() -> EvaluationReport:
        read = body.reader(body.upload.options(query), may_be_dataset=True)
        found = services.insights.evaluate(loaded.model, read)
        return EvaluationReport(model_id=loaded.id, **dict(found))

    async with receive_rows(request, services) as body:
        return await body.on_a_thread(work, is_heavy=True)


@router.post("/{ref}/drift", openapi_extra=files.documented(ROWS_OR_DATASET_BODY))
async def check_drift(
    loaded: Loaded, request: Request, query: Annotated[DriftQuery, Query()], services: Service
) -> DriftReport:
    """Compares rows, or a stored dataset, with the training data. It needs no labels."""

    def work() -> DriftReport:
        options = body.upload.options(query)
        read = body.reader(options, may_be_dataset=True)
        found, warnings = services.insights.drift(loaded.model, read, options.significance)
        return DriftReport(model_id=loaded.id, warnings=warnings, **dict(found))

    async with receive_rows(request, services) as body:
        return await body.on_a_thread(work, is_heavy=True)


def _as_json(record: Record) -> Response:
    """On the calling thread: FastAPI would write a large reply on the event loop."""
    return Response(record.model_dump_json(), media_type="application/json")
