"""Versions of the first release have only their lists. A run adds what SQL needs to answer requests from them."""

import logging

from ease_pipeline.compute.workers import this_machine
from ease_pipeline.core.errors import EaseError
from ease_pipeline.postgres.objects import REQUEST_TABLES
from ease_pipeline.publishing.blocks import RowMaker
from ease_pipeline.publishing.grants import grant_reader
from ease_pipeline.publishing.rules import Rules
from ease_pipeline.publishing.upload import upload
from ease_pipeline.registry.versions import Version
from ease_pipeline.runs.job import Job
from ease_pipeline.stages.preparing import Inputs

log = logging.getLogger(__name__)


def incomplete(job: Job, rules: Rules) -> list[Version]:
    """Those to which today's rules apply: they were made with them, or the gate has passed them since."""
    with job.database.transaction() as transaction:
        complete = set(transaction.run("scored_versions").scalars())
    live = job.registry.live
    are_accepted = live is not None and live.digests.rules == rules.digest

    def has_same_keys(version: Version) -> bool:
        then, today = job.saved_sql.settings_of(version).as_json(), job.settings.as_json()
        return all(today["publish"].get(key) == then["publish"][key] for key in version.settings["publish"])

    return [
        version
        for version in job.registry.kept
        if version.has_lists and version.version not in complete
        if version.digests.rules == rules.digest or (are_accepted and has_same_keys(version))
    ]


def _complete(job: Job, version: Version, inputs: Inputs) -> None:
    if version.digests.data == inputs.digests.data and job.artifacts.owns(job.artifacts.open(version)):
        job.artifacts.open(version).add_baskets(inputs.data)
    scorer = job.artifacts.read_scorer(version)
    if scorer.data.stored_baskets is None:  # tonight's rows may have been rejected or rolled back, so they cannot help
        log.info("Version %d has no record of baskets, so its bought_together stays empty.", version.version)
    maker = RowMaker.of(scorer, inputs.rules.spelled_as(scorer.data, job.comparisons, job.registry.erased))
    blocks = [block for block in maker.blocks(1) if block.table in REQUEST_TABLES]
    seal = upload(job.lock, maker, version.version, this_machine, blocks)
    with job.lock.transaction() as transaction:
        seal.write(transaction)
        grant_reader(transaction, job.database.schema, job.settings.publish.reader_role)


def complete(job: Job, versions: list[Version], inputs: Inputs) -> None:
    """No list changes, and neither does the live version. A failure here costs no night."""
    for version in versions:
        try:
            _complete(job, version, inputs)
        except EaseError as error:
            log.warning("Version %d still answers requests from its lists alone. %s", version.version, error)
