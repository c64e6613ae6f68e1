"""What a run does. A step may be taken twice, and then finds what it made the first time."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from app.errors import (
    CallerGoneError,
    ConflictError,
    DatabaseUnavailableError,
    QueueFullError,
    ServiceError,
)
from app.services.datasets import Datasets
from app.services.models import Models
from app.services.monitoring.monitors import Monitors
from app.services.pipelines.config import PipelineConfig
from app.services.pipelines.pruning import prune_beside
from app.services.pipelines.webhook import post_run
from app.services.serving.model_cache import ModelCache
from app.services.submissions import Drafts, Order, Submissions
from app.settings import Settings
from app.store import actors, blobs, datasets, jobs, models, runs
from app.store.database import Database
from app.store.idempotency import Once
from app.store.pipeline_tables import RunRow
from app.store.tables import DatasetRow, JobRow, utc_now
from ptarl_core.config import TrainConfig
from ptarl_core.errors import PTaRLError, RowsError, counted, listing
from ptarl_core.insight import Comparison
from ptarl_core.tables import TableInfo, as_arrow, load_table, match_names

log = logging.getLogger(__name__)

_MOST_TRIES = 5
_ACTIONS = {
    "fetch": "fetch new rows",
    "join": "join the new rows to the earlier ones",
    "train": "train a challenger",
    "compare": "compare the challenger with the champion",
    "promote": "promote the challenger",
    "fetch_to_score": "fetch the rows to score",
    "score": "score",
    "prune": "prune old runs",
    "notify": "post to the webhook",
}


class _Submitted(Exception):
    """The step goes on when its job has ended."""


class _Failed(ServiceError):
    def __init__(self, code: str, detail: str) -> None:
        super().__init__(detail)
        self.code = code


@dataclass(frozen=True)
class Steps:
    """Each step changes the run that it is given, and returns the name of the next."""

    database: Database
    settings: Settings
    submissions: Submissions
    datasets: Datasets
    models: Models
    monitors: Monitors
    model_cache: ModelCache

    def take(self, run: RunRow) -> None:
        """`run` is claimed. A step that is not saved is tried again when its lease has ended."""
        with actors.acting(actor_of(run.pipeline, run.project)):
            try:
                if run.n_tries > _MOST_TRIES:
                    raise _Failed("worker_lost", f"The API was stopped {_MOST_TRIES} times at it.")
                run.step = getattr(self, f"_{run.step}")(run, PipelineConfig(**run.config))
            except _Submitted:
                pass
            except (CallerGoneError, DatabaseUnavailableError):
                return
            except Exception as error:
                may_pass = run.step == "notify" or isinstance(error, QueueFullError)
                if may_pass and run.n_tries < _MOST_TRIES:
                    return
                run.step = _after_failure(run, error)
            if run.step == "end":
                cancelled = run.error and run.error["code"] == "cancelled"
                run.status = "cancelled" if cancelled else "failed" if run.error else "succeeded"
                run.finished_at, run.step = utc_now(), "notify"
            runs.save(self.database, run)

    def _fetch(self, run: RunRow, config: PipelineConfig) -> str:
        ref = f"{run.pipeline}@{config.alias}"
        run.champion_id = run.champion_id or models.get(self.database, ref).id
        name = f"{run.pipeline} (fetched by its pipeline)"
        if config.source:
            try:
                self._job(run, partial(self.submissions.fetch, config.source, name))
            except _Failed as error:
                if error.code != "no_rows":
                    raise
                return _no_new_rows(run, "The source has no rows")
        else:
            try:
                run.made.append(self.monitors.make_dataset(run.pipeline, name, _key(run)).id)
            except ConflictError:
                return _no_new_rows(run, "The monitor has no labelled rows")
        return "join"

    def _join(self, run: RunRow, config: PipelineConfig) -> str:
        assert run.champion_id
        dataset = datasets.get(self.database, run.made[-1])
        n_fetched = n_new = dataset.info["n_rows"]
        warnings = ["The champion has no dataset, so only the fetched rows were used."]
        if earlier := runs.earlier_rows(self.database, run):
            refs, name = [earlier, dataset.id], f"{run.pipeline} (joined by its pipeline)"
            dataset = self.datasets.join(
                refs, name, "shared", _key(run), id_column=config.id_column
            )
            run.made.append(dataset.id)
            n_new = dataset.info["n_new_rows"]
            # A source that gives all its rows has copies every time.
            warnings = [w for w in dataset.info["warnings"] if not w.startswith("The join dropped")]
        run.dataset_id = dataset.id
        run.n_new_rows = self._count_labelled(dataset, n_new, run.champion_id)
        if not run.n_new_rows:
            fetched = counted(n_fetched, "row")
            return _no_new_rows(run, f"It fetched {fetched}, and no labelled one is new or changed")
        run.warnings += warnings
        return "train"

    def _train(self, run: RunRow, _: PipelineConfig) -> str:
        def draft() -> Drafts:
            assert run.dataset_id and run.champion_id
            given = self.models.settings_of(run.champion_id).items()
            config = TrainConfig(**{k: v for k, v in given if k in TrainConfig.model_fields})
            # Unnamed, or it would at once answer those who call the name's newest version.
            order = Order(run.dataset_id, None, "auto", run.champion_id)
            return self.submissions.train(order, config)

        run.challenger_id = self._job(run, draft).model_id
        assert run.challenger_id and run.n_new_rows
        run.made.append(run.challenger_id)
        run.sentences.append(f"It trained a challenger with {counted(run.n_new_rows, 'new row')}.")
        return "compare"

    def _compare(self, run: RunRow, config: PipelineConfig) -> str:
        assert run.challenger_id and run.champion_id
        champion = f"version {models.get(self.database, run.champion_id).version}"
        found = self.models.compare(run.challenger_id, run.champion_id)
        breaks = self.models.breaking_changes(run.challenger_id, run.champion_id)
        run.comparison = {"model_id": run.champion_id, **found.model_dump(mode="json")}
        verdict = "not clearly better" if found.verdict == "unclear" else found.verdict
        run.sentences.append(f"That is {verdict} than {champion}: {_evidence(found)}.")
        if found.verdict != "better":
            return _decided(run, "kept", f"So it kept {champion}.")
        if breaks:
            why = " ".join(breaks)
            return _decided(run, "kept", f"It kept {champion}, since callers would break. {why}")
        if config.approval:
            return _decided(run, "waiting", "It is promoted only if a person approves.")
        return "promote"

    def _promote(self, run: RunRow, config: PipelineConfig) -> str:
        assert run.challenger_id and run.comparison
        ref, alias = f"{run.pipeline}@{config.alias}", config.alias
        moved = f"{ref} was moved or removed meanwhile, so it was left alone."
        version = runs.version_made(self.database, run)
        if version is None:
            if not runs.is_champion(self.database, run):
                return _decided(run, "kept", moved)
            version = self.models.register(run.challenger_id, run.pipeline, _key(run))
        if not runs.has_held(self.database, alias, version.id):  # else a rollback would be undone
            approval = f", approved by {run.approved_by}" if run.approved_by else ""
            reason = f"Better by {run.comparison['metric']} in {run.id}{approval}"
            try:
                self.models.set_alias(
                    version.id, alias, run.champion_id, force=False, strict=False, reason=reason
                )
            except ConflictError:
                self.models.remove(version.id)
                return _decided(run, "kept", moved)
        run.version = version.version
        return _decided(run, "promoted", f"It is now version {run.version}, and has {ref}.")

    def _fetch_to_score(self, run: RunRow, config: PipelineConfig) -> str:
        score = config.score
        appends = score and score.destination and score.destination.mode == "append"
        if score is None or (run.approved_by and appends):  # it appended before it waited
            return "prune"
        if score.source:
            name = f"{run.pipeline} (to score by its pipeline)"
            try:
                self._job(run, partial(self.submissions.fetch, score.source, name))
            except _Failed as error:
                if error.code != "no_rows":
                    raise
                run.sentences.append("There were no rows to score, so nothing was written.")
                return "prune"
        return "score"

    def _score(self, run: RunRow, config: PipelineConfig) -> str:
        score = config.score
        assert score

        def draft() -> Drafts:
            holder = models.get(self.database, f"{run.pipeline}@{config.alias}")
            model = self.model_cache.load(holder.id)
            parts = model.id, model.model.predictor, score.extras(), score.destination
            return self.submissions.score(score.dataset_id or run.made[-1], *parts)

        job = self._job(run, draft)
        assert job.result and job.model_id
        rows, place = counted(job.result["n_rows"], "row"), score.destination
        version = models.get(self.database, job.model_id).version
        written = f", and wrote them to {place.table or place.path}" if place else ""
        run.sentences.append(f"It scored {rows} with version {version}{written}.")
        return "prune"

    def _prune(self, run: RunRow, _: PipelineConfig) -> str:
        prune_beside(self.database, run)
        return "end"

    def _notify(self, run: RunRow, _: PipelineConfig) -> None:
        if url := self.settings.webhook_url:
            post_run(url.get_secret_value(), run, _key(run))

    def _count_labelled(self, dataset: DatasetRow, n_last: int, champion_id: str) -> int:
        """Of its last rows. It must have what the champion needs to be judged on it."""
        info = TableInfo(**dataset.info)
        predictor = self.model_cache.load(champion_id).model.predictor
        wanted = [predictor.spec.target.name, *(column.name for column in predictor.features)]
        found = match_names(wanted, (column.name for column in info.columns))
        if lacking := [name for name in wanted if name not in found]:
            raise RowsError(
                f"They lack {listing(lacking)}, which the champion needs. Put that back in the "
                "source, or give the alias to a model that was trained without it."
            )
        [target] = (column.rules() for column in info.columns if column.name == found[wanted[0]])
        with blobs.open_blob(self.database, dataset.blob_id) as file:
            values = load_table(file, info, [target], [target.name]).values[target.name]
        return n_last - as_arrow(values, target)[info.n_rows - n_last :].null_count

    def _job(self, run: RunRow, draft: Callable[[], Drafts]) -> JobRow:
        """The step's job, once it has succeeded. An import's dataset is the last that is `made`."""
        assert run.step
        if run.job_id is None:
            job = self.submissions.submit(draft, Once.of(_key(run), "pipeline job"))
            run.job_id = run.jobs[run.step] = job.id
            run.made += [job.id, job.dataset_id] if job.kind == "import" else [job.id]
            raise _Submitted
        job_id, run.job_id = run.job_id, None
        job = jobs.get(self.database, job_id)
        if job.status != "succeeded":
            cause = job.error or {"code": "cancelled", "detail": "Its job was cancelled."}
            raise _Failed(cause["code"], cause["detail"])
        return job


def actor_of(name: str, project: str) -> actors.Actor:
    return actors.Actor(f"pipeline {name}", project)


def _key(run: RunRow) -> str:
    """The same for each try of a step."""
    return f"{run.id}.{run.revision}"


def _decided(run: RunRow, outcome: str, why: str) -> str:
    run.outcome = outcome
    run.sentences.append(why)
    return "fetch_to_score"


def _no_new_rows(run: RunRow, why: str) -> str:
    run.n_new_rows = 0
    return _decided(run, "no_new_rows", f"{why}, so it trained nothing.")


def _evidence(found: Comparison) -> str:
    rows = counted(found.n_rows, "row")
    if found.interval is None:
        return f"they can be judged fairly on {rows}, which cannot tell them apart"
    return f"its {found.metric} is {found.score:.4g} against {found.other_score:.4g}, on {rows}"


def _after_failure(run: RunRow, error: Exception) -> str | None:
    """The champion still scores if retraining fails, and upkeep cannot fail a run."""
    assert run.step
    if not isinstance(error, ServiceError | PTaRLError):
        log.error("Run %s failed at %s", run.id, run.step, exc_info=error)
        error = ServiceError("The service met a fault. Its log has more.")
    sentence = f"It could not {_ACTIONS[run.step]}. {error}"
    if run.step in ("prune", "notify"):
        run.warnings.append(sentence)
        return "end" if run.step == "prune" else None
    run.sentences.append(sentence)
    run.error = run.error or {"code": error.code, "detail": str(error)}
    return "prune" if "score" in run.step or error.code == "cancelled" else "fetch_to_score"
