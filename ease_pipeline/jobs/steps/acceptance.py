"""Only rows that the gate accepts may change a figure. This module judges them where no new version has."""

from ease_pipeline.data.dataset import Dataset
from ease_pipeline.data.store.sync import Extraction
from ease_pipeline.gate.check import failures
from ease_pipeline.gate.screening import screen
from ease_pipeline.jobs.session.job import Job
from ease_pipeline.registry.versions import Version

UNCHANGED = "The figures stay as they were"


def _has_passed(version: Version, job: Job) -> bool:
    """Older versions do not count, since rows that have gone back to theirs have lost what came after."""
    live = job.registry.live_number or 0
    is_newer = version.version > live and version.status != "rejected" and not version.was_rolled_back
    return version.version == live or is_newer


def _standing_rejection(job: Job) -> Version | None:
    """Give the version that the last real run rejected. Its lists may have shown a fault that its rows did not."""
    with job.database.transaction() as transaction:
        numbers = [run["version"] for run in transaction.rows("last_run")]
    return next(
        (found for found in job.registry.versions if found.version in numbers and found.status == "rejected"), None
    )


def refusal_of_rows(job: Job, extraction: Extraction, data: Dataset) -> str | None:
    """Say why tonight's rows do not count, or return None if they do."""
    registry = job.registry
    passed = [version for version in registry.versions if _has_passed(version, job)]
    undone = [version for version in registry.versions if version.version in registry.undone]
    rows = (data.fingerprint, data.source_rows)

    def has_these_rows(version: Version) -> bool:
        return (version.digests.data, version.source_rows) == rows

    if any(map(has_these_rows, passed)):
        return None
    if undone:
        return (
            f"{UNCHANGED}, because version {undone[-1].version} was rolled back. "
            "They go on once a run has published newer rows, or a version with them is promoted."
        )
    if rejected := _standing_rejection(job):
        return (
            f"{UNCHANGED}, because version {rejected.version} was rejected. "
            "They go on once a run has passed, or that version is promoted."
        )
    if failed := failures(screen(job, extraction, data).checks):
        return (
            f"{UNCHANGED}, because the gate would reject the source's rows. {failed[0].detail} "
            "If they are as they should be, run `ease run --force`, and promote its version."
        )
    return None
