"""From a judged model to a stored version, and to readers if it passed."""

import logging
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from importlib.metadata import version as release

from ease_pipeline.errors import EaseError, StorageError
from ease_pipeline.interactions.matrix import Interactions
from ease_pipeline.models.workers import Workers
from ease_pipeline.postgres.database import Transaction
from ease_pipeline.publishing.lists import ListMaker
from ease_pipeline.publishing.rules import Rules
from ease_pipeline.publishing.spool import TABLES, Spool
from ease_pipeline.publishing.switch import expire, grant_reader, switch
from ease_pipeline.registry.artifacts import Artifact
from ease_pipeline.registry.versions import Digests, Registry, Version, read_checks
from ease_pipeline.stages.gate import Verdict
from ease_pipeline.stages.job import Job
from ease_pipeline.stages.training import Trained
from ease_pipeline.validation.checks import Check
from ease_pipeline.validation.fitting import Scorer

log = logging.getLogger(__name__)

CLUSTER_BLOCKS = 16


def score(job: Job, scorer: Scorer, rules: Rules, workers: Workers) -> Spool:
    maker, spool = ListMaker.of(scorer, rules, job.registry.erased), Spool(job.settings.home)
    job.resources.callback(spool.close)
    blocks = maker.blocks(CLUSTER_BLOCKS if job.settings.model.dask_scheduler else 1)
    spool.fill(job.database, maker, job.registry.next_number, workers, blocks)
    return spool


def score_trained(
    job: Job, data: Interactions, trained: Trained, verdict: Verdict, rules: Rules, workers: Workers
) -> tuple[Scorer, Spool | None]:
    """A rejected version gets lists too, so that it can be promoted, unless its weights are at fault."""
    if not verdict.weights_are_sound:
        return Scorer.of(trained.model, data, trained.choices.plain()), None
    scorer = Scorer.of(trained.model, data, trained.choices)
    return scorer, score(job, scorer, rules, workers)


def load_live(job: Job) -> Scorer:
    return job.shelf.read_scorer(job.registry.require_live())


def _recorded_settings(job: Job) -> dict[str, object]:
    return job.settings.model_dump(mode="json", by_alias=True, exclude_none=True)


def store(job: Job, scorer: Scorer, trained: Trained, verdict: Verdict, digests: Digests, dry_run: bool) -> Version:
    """Writes the artifact, and returns the version that is to be recorded."""
    number, data = job.registry.next_number, scorer.data
    version = Version(
        version=number,
        status="rejected" if not verdict.passed else "withheld" if dry_run or job.registry.is_held else "published",
        created_at=datetime.now(UTC),
        trained_at=job.registry.now,
        trained_as=number,
        has_lists=verdict.weights_are_sound,
        users=data.user_count,
        items=len(data.items),
        interactions=data.matrix.nnz,
        source_rows=data.source_rows,
        settings=_recorded_settings(job),
        choices=trained.choices,
        training=trained.how,
        metrics={name: each.values for name, each in verdict.measured.items()},
        intervals={name: each.intervals for name, each in verdict.measured.items()},
        artifact=job.shelf.new_place(number),
        digests=digests,
        profile=verdict.profile,
    )
    description = version.model_dump(mode="json", include={"version", "created_at", "settings", "training", "metrics"})
    try:
        Artifact(version.artifact).write(scorer, description | {"written_by": release("ease-pipeline")})
    except BaseException:
        with suppress(StorageError):  # a full disk needs its space back now
            job.shelf.folder.remove([version.artifact_name])
        raise
    return version


def successor(job: Job, rules: Rules, dry_run: bool) -> tuple[Version, list[Check]]:
    """The live version again, under a new number and today's rules."""
    live = job.registry.require_live()
    changes = {
        "version": job.registry.next_number,
        "status": "withheld" if dry_run else "published",
        "created_at": datetime.now(UTC),
        "settings": live.settings | {"publish": _recorded_settings(job)["publish"]},
        "digests": live.digests.model_copy(update={"rules": rules.digest}),
    }
    with job.database.transaction() as transaction:
        return live.model_copy(update=changes), read_checks(transaction, live.version)


def publish(
    job: Job,
    version: Version,
    checks: list[Check],
    spool: Spool | None,
    alongside: Callable[[Transaction], None] | None = None,
) -> None:
    """One transaction holds the lists, the verdict and the switch."""
    with job.lock.transaction() as transaction:
        if transaction.value("artifact_of", version=version.version) != version.artifact:
            version.record(transaction, checks)
            if spool:
                spool.copy_to(transaction)
            if version.status == "published":
                switch(transaction, job.registry, version.version, job.registry.is_held)
            if alongside:
                alongside(transaction)
            grant_reader(transaction, job.database.schema, job.settings.publish.reader_role)
    job.reload()


def tidy(job: Job, vacuum: bool) -> None:
    """Retire old versions, and clear away what dead runs left. A failure here costs no night: the next run tidies."""
    try:
        with job.lock.transaction() as transaction:
            surplus = job.registry.surplus(job.settings.store.keep)
            expire(transaction, surplus)
            job.registry = Registry.read(transaction, job.database.schema)
            unused = job.shelf.unused()
        job.shelf.folder.remove(unused)
        if vacuum or surplus:
            job.database.vacuum(*TABLES, "live_version")
    except EaseError as error:
        log.warning("Old versions were not cleared away. %s", error)
