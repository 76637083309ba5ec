"""The step `prepare` gathers all that tonight's version will be made from."""

import logging
from dataclasses import dataclass, field
from datetime import datetime

from pydantic import BaseModel

from ease_pipeline.compute.matrices import rows_of
from ease_pipeline.core.checksums import checksum, digest
from ease_pipeline.core.roles import OF_SCORES
from ease_pipeline.core.settings import Settings
from ease_pipeline.data.catalog import Catalog
from ease_pipeline.data.dataset import Dataset
from ease_pipeline.data.people.finding import People
from ease_pipeline.data.source.catalog import read_catalog
from ease_pipeline.data.source.lineage import source_marks
from ease_pipeline.data.store.sync import Extraction
from ease_pipeline.gate.check import Check
from ease_pipeline.gate.records import gate_digest
from ease_pipeline.jobs.daytime.rules import Mode, apply_rules
from ease_pipeline.jobs.session.comparisons import comparing_as
from ease_pipeline.jobs.session.folders import claim_folders
from ease_pipeline.jobs.session.variant import Variant, shared_model
from ease_pipeline.postgres.migrations import create_schema
from ease_pipeline.postgres.revisions import is_installed
from ease_pipeline.publishing.answers import Answers
from ease_pipeline.publishing.grants import require_role
from ease_pipeline.publishing.rules import Rules
from ease_pipeline.publishing.shared_ids import write_shared_ids
from ease_pipeline.registry.home import first_identity, settle_in
from ease_pipeline.registry.installation import Installation
from ease_pipeline.registry.versions import Digests, Registry, Version
from ease_pipeline.scoring.choices import Choices

log = logging.getLogger(__name__)


class StoredTuning(BaseModel):
    """This is an earlier tuning. `data_clock` is the time of the newest row that it saw, in seconds since 1970."""

    created_at: datetime
    data_clock: float | None
    choices: Choices


@dataclass(frozen=True)
class Inputs:
    """These are tonight's data and rules, with what is needed to tell whether they are new.

    Attributes:
        answers: The stock and the bans, as the source gave them.
        tuning: The latest tuning for these settings, if there is one.
        notices: What was left out of the data.
        people: Whose the rows are. None without visitors and further kinds, and for a variant, which adds no links.
    """

    extraction: Extraction
    data: Dataset
    rules: Rules
    answers: Answers
    catalog: Catalog | None
    tuning: StoredTuning | None
    digests: Digests
    notices: list[Check] = field(default_factory=list)
    people: People | None = None


def tuning_digest(settings: Settings, *, shares_model: bool = False) -> str:
    """Digest the settings that tuned values depend on, so that an edit of one of them leads to a new tuning.

    A variant that `shares_model` with the live version cannot tune W, so it has tunings of its own.
    """
    parts: list[object] = [
        settings.source.meaning(),
        settings.scoring_meaning() | settings.catalog.meaning(),
        settings.publish.exclude_seen,
    ]
    if settings.events:
        parts.append({name: kind.values_that_change(OF_SCORES) for name, kind in settings.events.items()})
    if shares_model:
        parts.append("shared")
    return digest(*parts)


def read_rules(installation: Installation, answers: Answers) -> Rules:
    """Read the rules that shape the lists. A missing reader role fails here too, before any work is done."""
    settings = installation.settings
    with installation.database.transaction() as transaction:
        require_role(transaction, settings.publish.reader_role)
    return Rules.read(installation.addresses.source, settings, installation.registry, answers)


def _installed(installation: Installation, data: Dataset) -> Installation:
    """Create the schema.

    This waits until the source has made sense, since the schema takes on its id types for good.
    """
    database = installation.database
    with installation.lock.transaction() as transaction:
        if not is_installed(transaction, database.schema):
            types = {"user_type": data.users.type_name, "item_type": data.items.type_name}
            create_schema(transaction, installation.settings, **types)
            transaction.run("record_installation", id=first_identity(transaction, database), **types)
            settle_in(transaction, database)
            transaction.run("record_erasures", digests=sorted(installation.registry.erased))
            transaction.run("erase_visitors", visitors=sorted(installation.registry.erased_visitors))
    return claim_folders(installation.reloaded())


def _record_source_marks(installation: Installation) -> None:
    """Note where the users come from, so that a new schema for the same ones finds our erasures."""
    marks = source_marks(installation.addresses.source, installation.settings.source)
    new = set(marks).difference(installation.registry.source_marks)
    if new:
        with installation.lock.transaction() as transaction:
            transaction.run("add_source_marks", marks=sorted(new))


def _digests(
    installation: Installation, data: Dataset, catalog: Catalog | None, rules: Rules, shared: Version | None
) -> Digests:
    settings = installation.settings
    inputs: list[object] = [
        data.fingerprint,
        settings.source.meaning(),
        settings.scoring_meaning(),
        sorted(installation.registry.erased),
    ]
    if installation.registry.erased_visitors:
        inputs.append(sorted(installation.registry.erased_visitors))
    if catalog:
        inputs.append(catalog.fingerprint)
    if data.declined is not None:
        inputs += [checksum(part.data) for part in rows_of(data.declined)]
    if data.interests:
        weights = {name: kind.weight for name, kind in settings.events.items()}
        inputs += [data.interests.fingerprint, weights, checksum(data.row_keys.data), checksum(data.offered.keys.data)]
    if shared:
        inputs.append(shared.choices.model_dump_json())
    return Digests(
        data=data.fingerprint,
        inputs=digest(*inputs),
        rules=rules.digest,
        offer=rules.offer_digest,
        gate=gate_digest(installation),
        sql=settings.sql_digests(),
    )


def prepare(
    installation: Installation, extraction: Extraction, data: Dataset, answers: Answers | None, *, is_dry_run: bool
) -> tuple[Registry, Inputs]:
    """Read the catalogue, the rules and the latest tuning. Return them with the registry as it then is.

    A first run has no `answers` yet. It creates the schema here, and then applies the stock and the bans.
    """
    source = installation.addresses.source
    catalog = read_catalog(source, installation.settings, data.items, extraction.comparisons.item)
    data = data.described_by(catalog)
    if not installation.registry.is_installed:
        installation = _installed(installation, data)
    installation = comparing_as(installation, extraction.comparisons, is_dry_run=is_dry_run)
    _record_source_marks(installation)
    if not is_dry_run:
        with installation.lock.transaction() as transaction:
            write_shared_ids(transaction, data, extraction.comparisons.user)
    if answers is None:
        answers = apply_rules(installation, Mode(needs_answers=True)).answers
    return installation.registry, inputs_for(installation, extraction, data, catalog, answers)


def inputs_for(
    installation: Installation,
    extraction: Extraction,
    data: Dataset,
    catalog: Catalog | None,
    answers: Answers,
    variant: Variant | None = None,
) -> Inputs:
    """Add the rules, the tuning and the digests that depend on the settings. Each variant has its own."""
    rules = read_rules(installation, answers).spelled_as(data, extraction.comparisons, installation.registry.erased)
    rules.eligible_among(data.offered)  # A stock that leaves nothing fails here, before training.
    if rules.offered:
        unknown = len(data.offered.including(rules.offered)) - len(data.offered)
        if unknown:
            log.info("%s items on offer have no rows, events or words, so no list can hold them yet.", f"{unknown:,}")
    shared = shared_model(variant)
    with installation.database.transaction() as transaction:
        key = tuning_digest(installation.settings, shares_model=shared is not None)
        tunings = transaction.rows("latest_tuning", settings=key)
    return Inputs(
        extraction=extraction,
        data=data,
        rules=rules,
        answers=answers,
        catalog=catalog,
        tuning=StoredTuning(**tunings[0]) if tunings else None,
        digests=_digests(installation, data, catalog, rules, shared),
    )
