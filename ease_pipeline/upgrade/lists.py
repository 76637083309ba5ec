"""This module converts what an earlier release published: the tables for requests, and the digests of its rules."""

import logging
from contextlib import suppress

from ease_pipeline.compute.workers import this_machine
from ease_pipeline.core.checksums import digest
from ease_pipeline.core.errors import DataError, EaseError, UsageError
from ease_pipeline.core.settings import Settings
from ease_pipeline.postgres.lock import RULING, take_turn
from ease_pipeline.publishing.answers import STOCK, Question, answer_digest, ask_both
from ease_pipeline.publishing.changes import BanChange
from ease_pipeline.publishing.rules import Rules
from ease_pipeline.publishing.switch import delete_rows
from ease_pipeline.publishing.upload import upload
from ease_pipeline.registry.installation import Installation
from ease_pipeline.registry.versions import Version

log = logging.getLogger(__name__)

NOT_IN_RELEASED_DIGEST = {"reader_role", "allow_row_security", "allow_replication"}
REPLACED_TABLES = ("personal_lists", "together_lists", "weight_lists", "item_terms", "version_scoring")


def _released_digest(installation: Installation, settings: Settings, rules: Rules) -> str:
    """Digest today's rules as release 0.2.0 did, which took the stock and the bans together with all others."""
    registry = installation.registry
    eligible = None
    if settings.publish.eligible_items:
        eligible = Question.of(STOCK, installation.addresses.source, settings, registry).lookups[0].read()
    answers = [eligible, rules.bans, rules.categories]
    if rules.families or rules.boosts:
        answers += [rules.families, rules.boosts]
    keys = rules.settings.model_dump(exclude=NOT_IN_RELEASED_DIGEST, exclude_defaults=True)
    return digest(keys | registry.comparisons, [ids and answer_digest(ids) for ids in answers])


def convert_rule_digests(installation: Installation) -> bool:
    """Rewrite the digests of rules that have not changed.

    They would otherwise look new, and the first night would publish them again.
    """
    source = installation.addresses.source
    registry = installation.registry
    by_digest = {version.digests.rules: version for version in registry.kept}
    for version in by_digest.values():
        settings = installation.saved_sql.settings_of(version)
        with suppress(UsageError, DataError):  # Queries that no longer work are not today's rules.
            rules = Rules.read(source, settings, registry, ask_both(source, settings, registry))
            released = _released_digest(installation, settings, rules)
            # Earlier releases published no categories, so a refresh is due where those are set.
            new = {"rules": rules.digest, "offer": "" if rules.categories else rules.offer_digest}
            with installation.lock.transaction() as transaction:
                transaction.run("rewrite_rules_digest", old=released, new=new)
    return True


def _from_artifact(installation: Installation, version: Version) -> None:
    """Work a version out again as a draft, and let that take its place in all but its lists."""
    source = installation.addresses.source
    registry = installation.registry
    scorer = installation.artifacts.read_scorer(version)
    settings = installation.saved_sql.settings_of(version)
    answers = ask_both(source, settings, registry)
    rules = Rules.read(source, settings, registry, answers)
    rules = rules.spelled_as(scorer.data, installation.comparisons, registry.erased)
    number = version.version
    draft = -number  # No reader can ask for a negative number.
    final_rows = upload(installation, scorer, rules, draft, this_machine)
    with installation.lock.transaction() as transaction:
        # Its stand-ins kept banned items from filling a list up, which the table of bans must do from now on.
        take_turn(transaction, registry.schema, RULING)
        if answers.bans.columns:
            BanChange.to(answers.bans, transaction, installation.reloaded_in(transaction)).take_away(transaction)
        final_rows.write(transaction)
        transaction.run("keep_released_lists", version=number)
        transaction.run("delete_own_histories", versions=[number])
        for table in map(transaction.named, REPLACED_TABLES):
            transaction.driver.execute(f"DELETE FROM {table} WHERE version = %s", [number])
            transaction.driver.execute(f"UPDATE {table} SET version = %s WHERE version = %s", [number, draft])
        delete_rows(transaction, [draft])


def add_request_tables(installation: Installation) -> bool:
    """Give versions of release 0.1.0 what requests are scored from. No list changes, nor does the live version."""
    with installation.database.transaction() as transaction:
        complete = set(transaction.run("versions_with_weights").scalars())
    is_done = True
    for version in installation.registry.kept:
        if version.has_lists and version.version not in complete:
            try:
                _from_artifact(installation, version)
            except EaseError as error:
                log.warning("Version %d answers requests from its lists alone. %s", version.version, error)
                is_done = False
    return is_done
