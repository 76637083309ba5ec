"""The step `tune` searches for better values when that is due. This module also says which values are in force."""

import gc
import logging

from ease_pipeline.core.durations import parse_duration
from ease_pipeline.core.errors import RejectedError
from ease_pipeline.evaluation.metrics import AgainstTrending
from ease_pipeline.gate.check import Check, failures
from ease_pipeline.jobs.session.job import Job
from ease_pipeline.jobs.session.outcomes import TuningOutcome
from ease_pipeline.jobs.session.runner import Cost
from ease_pipeline.jobs.steps.prepare import Inputs, tuning_digest
from ease_pipeline.postgres.database import Transaction
from ease_pipeline.scoring.choices import Choices
from ease_pipeline.tuning.options import Options, words_cost_too_much
from ease_pipeline.tuning.search import Tuning, tune

log = logging.getLogger(__name__)

EARLY = 0.98  # A run that starts a little sooner than last week's must not put tuning off by a day.


def _borrows_choices(job: Job) -> bool:
    """Say whether this is a variant that differs in nothing that tuning looks at."""
    return bool(job.main) and tuning_digest(job.settings) == tuning_digest(job.written_settings)


def _given_model(job: Job) -> dict[str, object]:
    return job.shared_model.choices.of_model if job.shared_model else {}


def choices_in_force(job: Job, inputs: Inputs) -> Choices:
    if job.main and _borrows_choices(job):
        return job.main.choices
    own = inputs.tuning.choices if inputs.tuning else Options(job.settings, inputs.data).safe()
    return own.changed(_given_model(job))


def tuning_is_due(job: Job, inputs: Inputs) -> bool:
    """Say whether model.tune_every has passed since the last tuning, by the wall clock or by the data's own."""
    stored, clock = inputs.tuning, inputs.data.clock
    if _borrows_choices(job) or not Options(job.settings, inputs.data).anything_is_free:
        return False
    if stored is None or (stored.choices.words and words_cost_too_much(job.settings.model, inputs.data)):
        return True
    by_data = clock - stored.data_clock if clock and stored.data_clock else 0.0
    age = max((job.registry.now - stored.created_at).total_seconds(), by_data)
    return age >= EARLY * parse_duration(job.settings.model.tune_every)


def search(job: Job, inputs: Inputs) -> Tuning:
    result = tune(
        inputs.data,
        job.settings,
        inputs.extraction.now,
        inputs.tuning.choices if inputs.tuning else None,
        inputs.catalog,
        _given_model(job),
    )
    gc.collect()  # The optimiser's reference cycles would keep the folds in memory while W is trained.
    log.info("Tuned: %s. %s", result.choices, result.summary)
    return result


def record_tuning(transaction: Transaction, job: Job, result: Tuning, version: int | None = None) -> None:
    facts = {
        "version": version,
        "clock": result.data_clock,
        "choices": result.choices.model_dump_json(),
        "detail": result.summary,
    }
    transaction.run("record_tuning", settings=tuning_digest(job.settings, bool(job.shared_model)), **facts)


def refuse_bad_data(job: Job, inputs: Inputs, checks: list[Check]) -> None:
    """Stop a tuning on data that fails the gate. Outside a night no verdict follows, so nothing else would stop it."""
    reasons = [check.detail for check in failures(checks)]
    same = [version for version in job.registry.versions if version.digests.data == inputs.digests.data]
    if same and same[-1].status == "rejected":
        reasons.append(f"This is the data of version {same[-1].version}, which was rejected.")
    if reasons:
        raise RejectedError("\n".join(["Nothing was tuned, because the data does not pass the gate.", *reasons]))


def adopt_tuning(job: Job, result: Tuning, quality: AgainstTrending | None, cost: Cost) -> TuningOutcome:
    detail = f"{result.summary} {quality or ''}".strip()
    with job.lock.transaction() as transaction:
        record_tuning(transaction, job, result)
        job.record(transaction, "done", None, detail, cost)
    return TuningOutcome(result.choices, f"{result.choices}. {detail}")
