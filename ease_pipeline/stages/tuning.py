"""When to tune, and which tuned values are in force."""

import json
import logging
from dataclasses import asdict
from datetime import datetime

from pydantic import BaseModel

from ease_pipeline.errors import RejectedError
from ease_pipeline.files import digest
from ease_pipeline.interactions.matrix import Interactions
from ease_pipeline.models.adjustments import Choices
from ease_pipeline.postgres.database import Transaction
from ease_pipeline.stages.extracting import read_events
from ease_pipeline.stages.job import Job
from ease_pipeline.units import parse_duration
from ease_pipeline.validation import tuning
from ease_pipeline.validation.checks import Check, failures
from ease_pipeline.validation.choices import Options

log = logging.getLogger(__name__)

EARLY = 0.98  # a run that starts a little sooner than last week's must not put tuning off by a day


class StoredTuning(BaseModel):
    created_at: datetime
    data_clock: float | None
    choices: Choices


def _settings_digest(job: Job) -> str:
    return digest(job.settings.source.meaning(), job.settings.model.meaning(), job.settings.publish.exclude_seen)


def stored_tuning(job: Job) -> StoredTuning | None:
    with job.database.transaction() as transaction:
        found = transaction.rows("latest_tuning", settings=_settings_digest(job))
    return StoredTuning(**found[0]) if found else None


def choices_in_force(job: Job, data: Interactions) -> Choices:
    stored = stored_tuning(job)
    return stored.choices if stored else Options(job.settings.model, data).safe()


def is_due(job: Job, data: Interactions) -> bool:
    if not Options(job.settings.model, data).anything_is_free:
        return False
    if (stored := stored_tuning(job)) is None:
        return True
    by_data = data.clock - stored.data_clock if data.clock and stored.data_clock else 0.0
    age = max((job.registry.now - stored.created_at).total_seconds(), by_data)
    return age >= EARLY * parse_duration(job.settings.model.tune_every)


def search(job: Job, data: Interactions) -> tuning.Tuning:
    stored = stored_tuning(job)
    result = tuning.tune(read_events(job), data, job.settings, job.extracted.now, stored.choices if stored else None)
    log.info("Tuned: %s. %s", result.choices, result.summary)
    return result


def adopt(job: Job, data: Interactions, result: tuning.Tuning, transaction: Transaction) -> None:
    choices, clock = json.dumps(asdict(result.choices)), data.clock
    transaction.run(
        "record_tuning", settings=_settings_digest(job), clock=clock, choices=choices, detail=result.summary
    )


def refuse_bad_data(job: Job, data: Interactions, checks: list[Check]) -> None:
    """For tuning outside a run, where no verdict follows."""
    reasons = [check.detail for check in failures(checks)]
    same = [version for version in job.registry.versions if version.digests.data == data.fingerprint]
    if same and same[-1].status == "rejected":
        reasons.append(f"This is the data of version {same[-1].version}, which was rejected.")
    if reasons:
        raise RejectedError("\n".join(["Nothing was tuned, because the data does not pass the gate.", *reasons]))


def keep(job: Job, data: Interactions, result: tuning.Tuning) -> dict[str, object]:
    with job.lock.transaction() as transaction:
        adopt(job, data, result, transaction)
        job.record(transaction, "done", None, result.summary)
    job.outcome = {"status": "done", "choices": asdict(result.choices), "detail": f"{result.choices}. {result.summary}"}
    return job.outcome
