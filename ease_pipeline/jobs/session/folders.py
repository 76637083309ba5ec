"""This module makes sure that no other database writes in the folders of our store."""

import logging
from typing import TypeVar

from ease_pipeline.registry.home import move_out
from ease_pipeline.registry.installation import Installation

log = logging.getLogger(__name__)

Reloaded = TypeVar("Reloaded", bound=Installation)


def claim_folders(installation: Reloaded) -> Reloaded:
    """Look for artifacts that this database has no record of. If another one writes here, leave the folders to it."""
    with installation.lock.transaction() as transaction:
        unknown = installation.artifacts.unknown(transaction)
        [home] = transaction.rows("home")
        if home["may_clear_folders"]:
            for artifact in unknown:
                artifact.remove()
            transaction.run("mark_folders_cleared")
        elif unknown:
            log.warning("%s was not written by this database as it is now.", unknown[0].folder.place)
            move_out(transaction)
    return installation.reloaded() if unknown else installation


def warn_of_inherited_artifacts(installation: Installation) -> None:
    """Say so if a kept version's artifact belongs to the database that this one was copied from."""
    registry = installation.registry
    artifacts = installation.artifacts
    if registry.inherited and not all(artifacts.owns(artifacts.open(version)) for version in registry.kept):
        log.warning(
            "This database may be a copy or a restore, so it only reads the earlier artifacts and keeps its own apart. "
            "If no other database uses them any more, run `ease adopt`."
        )
