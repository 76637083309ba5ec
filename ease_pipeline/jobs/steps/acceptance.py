"""Only rows that the gate accepts may change a figure. This module judges them where no new version has."""

from ease_pipeline.data.dataset import Dataset
from ease_pipeline.data.store.sync import Extraction
from ease_pipeline.gate.check import failures
from ease_pipeline.gate.screening import screen
from ease_pipeline.postgres.database import Database
from ease_pipeline.registry.installation import Installation
from ease_pipeline.registry.versions import Registry, Version

UNCHANGED = "The figures stay as they were"


def _has_passed(version: Version, registry: Registry) -> bool:
    """Say whether a version is the live one, or a newer one that the gate accepted.

    Older versions do not count, since rows that have gone back to theirs have lost what came after.
    """
    live = registry.live_number or 0
    is_newer = version.version > live and version.status != "rejected" and not version.was_rolled_back
    return version.version == live or is_newer


def _standing_rejection(database: Database, registry: Registry) -> Version | None:
    """Give the version that the last real run rejected. Its lists may have shown a fault that its rows did not."""
    with database.transaction() as transaction:
        numbers = [run["version"] for run in transaction.rows("last_run")]
    for version in registry.versions:
        if version.version in numbers and version.status == "rejected":
            return version
    return None


def refusal_of_rows(installation: Installation, extraction: Extraction, data: Dataset) -> str | None:
    """Say why tonight's rows do not count, or return None if they do."""
    registry = installation.registry
    for version in registry.versions:
        has_these_rows = version.digests.data == data.fingerprint and version.source_rows == data.source_rows
        if has_these_rows and _has_passed(version, registry):
            return None
    undone = [version for version in registry.versions if version.version in registry.undone]
    if undone:
        return (
            f"{UNCHANGED}, because version {undone[-1].version} was rolled back. "
            "They go on once a run has published newer rows, or a version with them is promoted."
        )
    if rejected := _standing_rejection(installation.database, registry):
        return (
            f"{UNCHANGED}, because version {rejected.version} was rejected. "
            "They go on once a run has passed, or that version is promoted."
        )
    if failed := failures(screen(installation, extraction, data).checks):
        return (
            f"{UNCHANGED}, because the gate would reject the source's rows. {failed[0].detail} "
            "If they are as they should be, run `ease run --force`, and promote its version."
        )
    return None
