"""This module converts what an earlier release published: the tables that requests need, and the
digests of its rules.
"""

import logging
from contextlib import suppress

from ease_pipeline.compute.workers import this_machine
from ease_pipeline.core.checksums import digest
from ease_pipeline.core.errors import DataError, EaseError, UsageError
from ease_pipeline.postgres.objects import REQUEST_TABLES
from ease_pipeline.publishing.blocks import RowMaker
from ease_pipeline.publishing.rules import CHANGE_NO_LIST, Rules, answer_digest
from ease_pipeline.publishing.upload import upload
from ease_pipeline.registry.installation import Installation
from ease_pipeline.registry.versions import Version

log = logging.getLogger(__name__)


def _rules_of(installation: Installation, version: Version) -> Rules:
    """Read today's answers to the queries that the version was made with."""
    settings = installation.saved_sql.settings_of(version)
    return Rules.read(installation.addresses.source, settings, installation.registry)


def convert_rule_digests(installation: Installation) -> bool:
    """Rewrite the digests of rules that have not changed.

    They would otherwise look new, and the first night would publish them again.
    """
    for version in {version.digests.rules: version for version in installation.registry.kept}.values():
        with suppress(UsageError, DataError):  # Queries that no longer work are not today's rules.
            rules = _rules_of(installation, version)
            of_catalog = [rules.families, rules.boosts] if rules.families or rules.boosts else []
            answers = [
                ids and answer_digest(ids) for ids in (rules.eligible, rules.excluded, rules.categories, *of_catalog)
            ]
            keys = rules.settings.model_dump(exclude=CHANGE_NO_LIST, exclude_defaults=True)
            released = digest(keys | installation.registry.comparisons, answers)
            with installation.lock.transaction() as transaction:
                transaction.run("rewrite_rules_digest", old=released, new=rules.digest)
    return True


def drop_unproven_pairs(installation: Installation) -> bool:
    """Apply publish.min_shared_users to what the functions read. Release 0.2.0 applied it only to its views."""
    for version in installation.registry.kept:
        if version.settings["publish"].get("min_shared_users", 1) > 1:
            with installation.lock.transaction() as transaction:
                transaction.run("drop_unproven_weights", version=version.version)
                transaction.run("drop_unproven_neighbors", version=version.version)
    return True


def _from_artifact(installation: Installation, version: Version) -> None:
    scorer = installation.artifacts.read_scorer(version)
    rules = _rules_of(installation, version).spelled_as(
        scorer.data, installation.comparisons, installation.registry.erased
    )
    maker = RowMaker.of(scorer, rules)
    with installation.lock.transaction() as transaction:
        transaction.run("delete_scoring", version=version.version)
    blocks = [block for block in maker.blocks(1) if block.table in REQUEST_TABLES]
    final_rows = upload(installation.lock, maker, version.version, this_machine, blocks)
    with installation.lock.transaction() as transaction:
        final_rows.write(transaction)


def _from_lists(installation: Installation, version: Version) -> None:
    """Fill the tables for requests from the published lists, for a version whose artifact is out of reach."""
    with installation.lock.transaction() as transaction:
        for table in (*REQUEST_TABLES, "version_scoring"):
            transaction.driver.execute(f"DELETE FROM {table} WHERE version = %s", [version.version])
        transaction.run("stand_in_for_request_tables", version=version.version)


def add_request_tables(installation: Installation) -> bool:
    """Give versions of release 0.1.0 the tables for requests.

    No list changes here, and neither does the live version.
    """
    with installation.database.transaction() as transaction:
        complete = set(transaction.run("versions_with_weights").scalars())
    is_done = True
    for version in installation.registry.kept:
        if version.has_lists and version.version not in complete:
            try:
                _from_artifact(installation, version)
            except EaseError as error:
                log.warning("Version %d answers requests from its lists alone. %s", version.version, error)
                _from_lists(installation, version)
                is_done = False
    return is_done
