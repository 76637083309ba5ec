"""The step `mend` ends a rollback whose cause is gone, in a run that had no new model to publish."""

import logging
from dataclasses import replace
from functools import partial

from ease_pipeline.postgres.database import Transaction
from ease_pipeline.publishing.reading import offered_boosts
from ease_pipeline.publishing.switch import choosing
from ease_pipeline.registry.installation import Installation
from ease_pipeline.registry.rollbacks import what_stays
from ease_pipeline.registry.versions import Digests, Registry

log = logging.getLogger(__name__)


def _is_mended(transaction: Transaction, installation: Installation, tonight: Digests | None) -> bool:
    registry = installation.registry
    live = registry.require_live()
    undone = [version for version in registry.versions if version.version in registry.undone]
    has_live_inputs = tonight is not None and tonight.inputs == live.digests.inputs
    if has_live_inputs and any(version.digests.inputs != live.digests.inputs for version in undone):
        return True
    # No edit is waiting, so whatever is taken back was taken back by a person, and not by a hold.
    unheld = replace(installation, registry=replace(registry, is_held=False))
    boosts_of = partial(offered_boosts, transaction)
    return any(what_stays(unheld, version, live, None, boosts_of) is None for version in undone if version.is_kept)


def end_mended_rollback(installation: Installation, tonight: Digests | None) -> Registry:
    """End the rollback if what it undid has been taken back, and return the registry as it then is.

    Args:
        installation: Its live version has today's rules, and no hold keeps an edit of its settings back.
        tonight: The digests of tonight's inputs, or None if the run did not read the source's rows.
    """
    with installation.lock.transaction() as transaction:
        now = choosing(transaction, installation.database)
        # A rollback that somebody made during this run was not judged by it.
        if now.choice == installation.registry.choice and _is_mended(transaction, installation, tonight):
            transaction.run("end_rollback")
            log.info("What was rolled back has been mended, so the rollback has ended.")
    return installation.reloaded().registry
