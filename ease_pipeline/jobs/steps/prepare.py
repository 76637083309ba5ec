"""The step `prepare` gathers all that tonight's version will be made from."""

import logging
from dataclasses import dataclass, field
from datetime import datetime

from pydantic import BaseModel

from ease_pipeline.compute.matrices import rows_of
from ease_pipeline.core.checksums import checksum, digest
from ease_pipeline.core.settings import Settings
from ease_pipeline.data.catalog import Catalog
from ease_pipeline.data.dataset import Dataset
from ease_pipeline.data.source.catalog import read_catalog
from ease_pipeline.data.source.lineage import source_marks
from ease_pipeline.data.store.sync import Extraction
from ease_pipeline.gate.check import Check
from ease_pipeline.gate.records import gate_digest
from ease_pipeline.jobs.daytime.rules import Mode, apply_rules
from ease_pipeline.jobs.session.comparisons import comparing_as
from ease_pipeline.jobs.session.job import Job, claim_folders
from ease_pipeline.postgres.migrations import create_schema, is_installed
from ease_pipeline.publishing.answers import Answers
from ease_pipeline.publishing.grants import require_role
from ease_pipeline.publishing.rules import Rules
from ease_pipeline.registry.home import first_identity, settle_in
from ease_pipeline.registry.versions import Digests
from ease_pipeline.scoring.choices import Choices

log = logging.getLogger(__name__)


class StoredTuning(BaseModel):
    created_at: datetime
    data_clock: float | None
    choices: Choices


@dataclass(frozen=True)
class Inputs:
    """These are tonight's data and rules, with what is needed to tell whether they are new."""

    extraction: Extraction
    data: Dataset
    rules: Rules
    answers: Answers
    catalog: Catalog | None
    tuning: StoredTuning | None  # the latest for these settings
    digests: Digests
    notices: list[Check] = field(default_factory=list)  # of what was left out of the data


def tuning_digest(settings: Settings, shares_model: bool = False) -> str:
    """Digest the settings that tuned values depend on, so that an edit of one of them leads to a new tuning."""
    return digest(
        settings.source.meaning(),
        settings.scoring_meaning() | settings.catalog.meaning(),
        settings.publish.exclude_seen,
        *(["shared"] if shares_model else []),
    )


def read_rules(job: Job, answers: Answers) -> Rules:
    with job.database.transaction() as transaction:
        require_role(transaction, job.settings.publish.reader_role)
    return Rules.read(job.addresses.source, job.settings, job.registry, answers)


def _installed(job: Job, data: Dataset) -> Job:
    """Create the schema.

    This waits until the source has made sense, since the schema takes on its id types for good.
    """
    with job.lock.transaction() as transaction:
        if not is_installed(transaction, job.database.schema):
            types = {"user_type": data.users.type_name, "item_type": data.items.type_name}
            create_schema(transaction, job.settings, **types)
            transaction.run("record_installation", id=first_identity(transaction, job.database), **types)
            settle_in(transaction, job.database)
            transaction.run("record_erasures", digests=sorted(job.registry.erased))
    return claim_folders(job.reloaded())


def _digests(job: Job, data: Dataset, catalog: Catalog | None, rules: Rules) -> Digests:
    settings, further = job.settings, [catalog.fingerprint] if catalog else []
    if data.declined is not None:
        further += [checksum(part.data) for part in rows_of(data.declined)]
    if shared := job.shared_model:
        further.append(shared.choices.model_dump_json())
    return Digests(
        data=data.fingerprint,
        inputs=digest(
            data.fingerprint,
            settings.source.meaning(),
            settings.scoring_meaning(),
            sorted(job.registry.erased),
            *further,
        ),
        rules=rules.digest,
        offer=rules.offer_digest,
        gate=gate_digest(job),
        sql=settings.sql_digests(),
    )


def prepare(job: Job, extraction: Extraction, data: Dataset, answers: Answers | None) -> tuple[Job, Inputs]:
    """Read the catalogue, the rules and the latest tuning.

    A first run has no `answers` yet. It creates the schema here, and then applies the stock and the bans.
    """
    catalog = read_catalog(job.addresses.source, job.settings, data.items, extraction.comparisons.item)
    data = data.described_by(catalog)
    job = comparing_as(job if job.registry.is_installed else _installed(job, data), extraction.comparisons)
    if marks := sorted({*source_marks(job.addresses.source, job.settings.source)} - {*job.registry.source_marks}):
        with job.lock.transaction() as transaction:
            transaction.run("add_source_marks", marks=marks)
    answers = answers or apply_rules(job, Mode(needs_answers=True)).answers
    return job, inputs_for(job, extraction, data, catalog, answers)


def inputs_for(job: Job, extraction: Extraction, data: Dataset, catalog: Catalog | None, answers: Answers) -> Inputs:
    rules = read_rules(job, answers).spelled_as(data, extraction.comparisons, job.registry.erased)
    rules.eligible_among(data.offered)  # A stock that leaves nothing fails here, before training.
    if rules.offered and (count := len(data.offered.including(rules.offered)) - len(data.offered)):
        log.info("%s items on offer have neither rows nor words, so no list can hold them yet.", f"{count:,}")
    with job.database.transaction() as transaction:
        settings = tuning_digest(job.settings, bool(job.shared_model))
        tuning = next((StoredTuning(**row) for row in transaction.rows("latest_tuning", settings=settings)), None)
    return Inputs(extraction, data, rules, answers, catalog, tuning, _digests(job, data, catalog, rules))
