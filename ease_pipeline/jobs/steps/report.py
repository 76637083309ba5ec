"""The step `report` ends a run with its line in the history, its page and its outcome."""

import logging
from dataclasses import asdict
from itertools import takewhile

from ease_pipeline.core.errors import StorageError
from ease_pipeline.gate.check import Check, failures
from ease_pipeline.jobs.session.alerts import send_warnings
from ease_pipeline.jobs.session.job import Job
from ease_pipeline.jobs.session.outcomes import RunOutcome, RunStatus
from ease_pipeline.jobs.session.runner import Cost
from ease_pipeline.jobs.steps.freshness import check_freshness
from ease_pipeline.jobs.steps.prepare import Inputs
from ease_pipeline.publishing.grants import grant_reader
from ease_pipeline.registry.versions import Version
from ease_pipeline.report.content import Report, read_report
from ease_pipeline.report.opening import cause
from ease_pipeline.report.page import save_page

log = logging.getLogger(__name__)


def _why_unchanged(job: Job, version: Version, inputs: Inputs | None) -> str:
    if job.command == "refresh":
        return "The rules have not changed, so no new version was made. A refresh does not read the source's rows."
    if not inputs:
        return "Nothing was trained, because of the hold."
    for undone in job.registry.kept:
        if undone.version in job.registry.undone and inputs.digests.data == undone.digests.data != version.digests.data:
            return f"The source still holds the rows of version {undone.version}, which was rolled back."
    if inputs.digests.data != version.digests.data:
        return "Nothing changed since the last run, whose version readers do not get."
    return "Nothing changed."


def _headline(job: Job, status: RunStatus, version: Version, checks: list[Check], inputs: Inputs | None) -> str:
    number, live = version.version, job.registry.live_number
    readers = f"Readers keep version {live}." if live else "No version is live."
    if status == "unchanged":
        return f"{_why_unchanged(job, version, inputs)} {readers}"
    if status == "rejected" and version.status != "rejected":
        return f"No version was made, because {cause(checks)}. {readers}"
    if status == "rejected":
        return f"Version {number} was rejected, because {cause(checks)}. {readers}"
    if status == "withheld":
        why = "this was a dry run" if job.command == "dry-run" else "somebody chose the live version during this run"
        why = "a rollback holds the live version" if job.registry.is_held else why
        return f"Version {number} passed, but {why}. {readers} `ease promote {number}` publishes it."
    origin = "" if version.trained_as == number else f", with the model of version {version.trained_as}"
    return f"Published version {number}{origin}: {version.users:,} users and {version.items:,} items."


def _explanation(headline: str, status: RunStatus, version: Version, checks: list[Check]) -> str:
    lines = [headline, *(f"- {check.name}: {check.detail}" for check in failures(checks))]
    lines += [check.detail for check in checks if (check.name, check.outcome) == ("rolled_back_data", "warned")]
    if version.quality and status in ("published", "withheld"):
        lines.append(str(version.quality))
    lines += [check.detail for check in checks if check.name in ("non_products", "shared_user")]
    if status == "rejected" and version.status != "rejected":
        lines.append("If this is as it should be, `ease rules --force` accepts it. Then run this again.")
    if version.status == "rejected" and version.has_lists:
        lines.append(f"If this is as it should be, `ease promote {version.version}` publishes it.")
    return "\n".join(lines)


def _log(checks: list[Check]) -> None:
    for check in checks:
        if check.outcome == "warned":
            log.warning("%s: %s", check.name, check.detail)


def announce_warnings(job: Job) -> None:
    """Tell the webhook of each warning once, and again only if it has gone away in between."""
    with job.database.transaction() as transaction:
        standing = {
            row["name"]: row["detail"] for row in transaction.rows("standing_warnings") if row["kind"] != "alert"
        }
        sent = set(transaction.run("sent_warnings").scalars())
    new = [detail for name, detail in standing.items() if name not in sent]
    known = set(standing) if new and send_warnings(job.command, job.registry.live_number, new) else sent & set(standing)
    if known != sent:
        with job.lock.transaction() as transaction:
            transaction.run("record_sent_warnings", names=sorted(known))


def source_freshness(job: Job, inputs: Inputs) -> Check:
    """Check that the source still gets rows.

    Rows without times are as old as the first version that was trained on just these.
    """
    if inputs.data.clock is not None:
        return check_freshness(inputs.data.clock, inputs.extraction.now, job.settings.gate)
    now = job.registry.now
    same = takewhile(lambda version: version.digests.data == inputs.digests.data, reversed(job.registry.versions))
    since = min((version.trained_at for version in same), default=now)
    return check_freshness(since.timestamp(), now.timestamp(), job.settings.gate)


def report(
    job: Job, status: RunStatus, version: Version, checks: list[Check], inputs: Inputs | None, cost: Cost
) -> tuple[RunOutcome, Report]:
    headline = _headline(job, status, version, checks, inputs)
    with job.lock.transaction() as transaction:
        troubles = [row["detail"] for row in transaction.rows("standing_warnings") if row["kind"] == "trouble"]
        detail = "\n".join(filter(None, [_explanation(headline, status, version, checks), job.waiting, *troubles]))
        grant_reader(transaction, job.database.schema, job.settings.publish.reader_role)
        run = job.record(transaction, status, version.version, detail, cost)
        if inputs and job.command == "run":
            transaction.run("record_freshness", check=asdict(source_freshness(job, inputs)))
    _log(checks)
    if job.command != "dry-run":
        announce_warnings(job)
    with job.database.transaction() as transaction:
        content = read_report(
            transaction,
            job.addresses.source,
            job.settings,
            job.registry,
            status,
            version,
            checks,
            job.waiting,
            _why_unchanged(job, version, inputs),
        )
    try:
        page = save_page(content, job.reports_place, "run", run)
    except StorageError as error:
        page = None
        log.warning("The report was not saved. %s", error)
    extraction = inputs.extraction if inputs else None
    return RunOutcome(
        status, detail, version, job.registry.live_number, checks, extraction, page, cost.seconds
    ), content
