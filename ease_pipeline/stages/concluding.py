"""The end of a run: its line in the history, its report, and the answer that it gives."""

import logging
from dataclasses import asdict
from typing import Any

from ease_pipeline.errors import RejectedError, StorageError
from ease_pipeline.publishing.switch import grant_reader
from ease_pipeline.registry.versions import Version, read_checks
from ease_pipeline.report.content import Report, read_report
from ease_pipeline.report.page import save_page
from ease_pipeline.stages.job import Job
from ease_pipeline.validation.checks import Check, failures

log = logging.getLogger(__name__)


def _headline(job: Job, status: str, version: Version) -> str:
    number, live = version.version, job.registry.live_number
    readers = f"Readers keep version {live}." if live else "No version is live."
    if status == "unchanged":
        return f"Nothing changed. {readers}"
    if status == "rejected":
        return f"Version {number} was rejected. {readers}"
    if status == "withheld":
        why = "a rollback holds the live version" if job.registry.is_held else "this was a dry run"
        return f"Version {number} passed, but {why}. {readers} `ease promote {number}` publishes it."
    origin = "" if version.trained_as == number else f", with the model of version {version.trained_as}"
    return f"Published version {number}{origin}: {version.users:,} users and {version.items:,} items."


def _explanation(headline: str, version: Version, checks: list[Check]) -> str:
    lines = [headline, *(f"- {check.name}: {check.detail}" for check in failures(checks))]
    if version.status == "rejected" and version.has_lists:
        lines.append(f"If this is as it should be, `ease promote {version.version}` publishes it.")
    return "\n".join(lines)


def conclude(job: Job, status: str, version: Version, fresh_checks: list[Check] | None = None) -> Report:
    """`fresh_checks` stand in for the version's own, when it was not judged tonight."""
    headline, extraction = _headline(job, status, version), job.extraction
    with job.lock.transaction() as transaction:
        grant_reader(transaction, job.database.schema, job.settings.publish.reader_role)
        checks = read_checks(transaction, version.version) if fresh_checks is None else fresh_checks
        detail = _explanation(headline, version, checks)
        run = job.record(transaction, status, version.version, detail)
    outcome: dict[str, Any] = {"status": status, "detail": detail, "live_version": job.registry.live_number}
    shown = {"version", "users", "items", "interactions", "metrics", "intervals", "choices", "training"}
    job.outcome = outcome | version.model_dump(mode="json", include=shown)
    job.outcome |= {
        "rows_read": extraction.rows_read if extraction else 0,
        "rows_skipped": extraction.rows_skipped if extraction else 0,
        "sync": extraction and extraction.method,
        "checks": [asdict(check) for check in checks],
        "seconds": job.seconds,
        "report": None,
    }
    for check in checks:
        if check.outcome == "warned":
            log.warning("%s: %s", check.name, check.detail)
    report = read_report(
        job.database, job.addresses.source, job.settings, job.registry, status, headline, version, checks
    )
    try:
        job.outcome["report"] = save_page(report, job.settings.reports_place, run)
    except StorageError as error:
        log.warning("The report was not saved. %s", error)
    return report


def answer(job: Job) -> dict[str, Any]:
    assert job.outcome is not None
    if job.outcome["status"] == "rejected":
        raise RejectedError(job.outcome["detail"], job.outcome)
    return job.outcome
