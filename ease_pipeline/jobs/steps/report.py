"""The step `report` ends a run with its line in the history, its page and its outcome."""

import logging
from dataclasses import asdict, dataclass, replace

from ease_pipeline.core.errors import StorageError
from ease_pipeline.gate.check import Check, failures
from ease_pipeline.jobs.session.alerts import send_warnings
from ease_pipeline.jobs.session.command_table import Command
from ease_pipeline.jobs.session.outcomes import RunOutcome, RunStatus
from ease_pipeline.jobs.session.run_history import RunLine
from ease_pipeline.jobs.steps.freshness import source_freshness
from ease_pipeline.jobs.steps.kinds import checks_of_kinds
from ease_pipeline.jobs.steps.prepare import Inputs
from ease_pipeline.postgres.database import Transaction
from ease_pipeline.postgres.lock import RunLock
from ease_pipeline.publishing.grants import grant_reader
from ease_pipeline.registry.installation import Installation
from ease_pipeline.registry.versions import Registry, Version
from ease_pipeline.report.content import Report, read_report
from ease_pipeline.report.opening import cause
from ease_pipeline.report.page import save_page

log = logging.getLogger(__name__)

NOTICES_OF_STRAYS = ("non_products", "shared_user", "crawlers", "shared_visitors")


@dataclass(frozen=True)
class Ending:
    """This is what came of the work on one version.

    Attributes:
        version: The version that was made or rejected again, or else the live one.
    """

    status: RunStatus
    version: Version
    checks: list[Check]


def _why_unchanged(command: Command, registry: Registry, version: Version, inputs: Inputs | None) -> str:
    if command.only_reranks:
        return "The rules have not changed, so no new version was made. A refresh does not read the source's rows."
    if not inputs:
        return "Nothing was trained, because of the hold."
    if inputs.digests.data == version.digests.data:
        return "Nothing changed."
    for undone in registry.kept:
        if undone.version in registry.undone and undone.digests.data == inputs.digests.data:
            return f"The source still holds the rows of version {undone.version}, which was rolled back."
    return "Nothing changed since the last run, whose version readers do not get."


def _why_withheld(command: Command, registry: Registry) -> str:
    if registry.is_held:
        return "a rollback holds the live version"
    if command.is_dry_run:
        return "this was a dry run"
    return "somebody chose the live version during this run"


def _headline(command: Command, registry: Registry, ending: Ending, why_unchanged: str) -> str:
    version = ending.version
    number = version.version
    readers = f"Readers keep version {registry.live_number}." if registry.live_number else "No version is live."
    if ending.status == "unchanged":
        return f"{why_unchanged} {readers}"
    if ending.status == "rejected" and version.status != "rejected":  # The stock or the bans were refused.
        return f"No version was made, because {cause(ending.checks)}. {readers}"
    if ending.status == "rejected":
        return f"Version {number} was rejected, because {cause(ending.checks)}. {readers}"
    if ending.status == "withheld":
        why = _why_withheld(command, registry)
        return f"Version {number} passed, but {why}. {readers} `ease promote {number}` publishes it."
    origin = "" if version.trained_as == number else f", with the model of version {version.trained_as}"
    return f"Published version {number}{origin}: {version.users:,} users and {version.items:,} items."


def _explanation(ending: Ending) -> list[str]:
    """Give the lines that follow the headline: what was found, and how to overrule a rejection."""
    version = ending.version
    lines = [f"- {check.name}: {check.detail}" for check in failures(ending.checks)]
    lines += [check.detail for check in ending.checks if check.name == "rolled_back_data" and check.outcome == "warned"]
    if version.quality and ending.status in ("published", "withheld"):
        lines.append(str(version.quality))
    lines += [check.detail for check in ending.checks if check.name in NOTICES_OF_STRAYS]
    if ending.status == "rejected" and version.status != "rejected":
        lines.append("If this is as it should be, `ease rules --force` accepts it. Then run this again.")
    if version.status == "rejected" and version.has_lists:
        lines.append(f"If this is as it should be, `ease promote {version.version}` publishes it.")
    return lines


def _troubles(transaction: Transaction, inputs: Inputs | None) -> list[str]:
    """List what needs a person. A run that has read the kinds of event tells what it found of them, recorded or not."""
    standing = {row["name"]: row["detail"] for row in transaction.rows("standing_warnings") if row["kind"] == "trouble"}
    if inputs is None:
        return list(standing.values())
    others = [detail for name, detail in standing.items() if not name.startswith("events.")]
    return [*others, *inputs.extraction.troubles.values()]


def _log_warnings(checks: list[Check]) -> None:
    for check in checks:
        if check.outcome == "warned":
            log.warning("%s: %s", check.name, check.detail)


def _announce_warnings(lock: RunLock, command: Command, live_number: int | None) -> None:
    """Tell the webhook of each warning once, and again only if it has gone away in between."""
    with lock.database.transaction() as transaction:
        warnings = transaction.rows("standing_warnings")
        sent_before = set(transaction.run("sent_warnings").scalars())
    # The command that met an alert has told the webhook already.
    standing = {warning["name"]: warning["detail"] for warning in warnings if warning["kind"] != "alert"}
    new = [detail for name, detail in standing.items() if name not in sent_before]
    sent = sent_before.intersection(standing)
    if new and send_warnings(command.name, live_number, new):
        sent = set(standing)
    if sent != sent_before:
        with lock.transaction() as transaction:
            transaction.run("record_sent_warnings", names=sorted(sent))


def _saved_page(content: Report, place: str, run: int) -> str | None:
    try:
        return save_page(content, place, "run", run)
    except StorageError as error:
        log.warning("The report was not saved. %s", error)
        return None


def report(
    installation: Installation, line: RunLine, ending: Ending, inputs: Inputs | None, waiting: str
) -> tuple[RunOutcome, Report]:
    """Record the run, tell the webhook of new warnings, and save the run's page.

    Args:
        inputs: Tonight's inputs, or None if the run did not read the source's rows.
        waiting: A sentence on the edits that a hold keeps back, which is empty if there are none.
    """
    settings = installation.settings
    registry = installation.registry
    command = line.command
    if inputs:
        ending = replace(ending, checks=[*ending.checks, *checks_of_kinds(inputs.extraction)])
    why_unchanged = _why_unchanged(command, registry, ending.version, inputs)
    lines = [_headline(command, registry, ending, why_unchanged), *_explanation(ending)]
    if waiting:
        lines.append(waiting)
    with installation.lock.transaction() as transaction:
        if inputs and command.records_freshness:
            transaction.run("record_kind_troubles", troubles=inputs.extraction.troubles)
        lines += _troubles(transaction, inputs)
        detail = "\n".join(lines)
        grant_reader(transaction, registry.schema, settings.publish.reader_role)
        run = line.record(transaction, status=ending.status, detail=detail, version=ending.version.version)
        if inputs and command.records_freshness:
            transaction.run("record_freshness", check=asdict(source_freshness(settings.gate, registry, inputs)))
    _log_warnings(ending.checks)
    if not command.is_dry_run:
        _announce_warnings(installation.lock, command, registry.live_number)
    with installation.database.transaction() as transaction:
        content = read_report(
            transaction,
            installation.addresses.source,
            settings,
            registry,
            ending.status,
            ending.version,
            ending.checks,
            waiting=waiting,
            unchanged=why_unchanged,
        )
    outcome = RunOutcome(
        status=ending.status,
        detail=detail,
        version=ending.version,
        live_version=registry.live_number,
        checks=ending.checks,
        extraction=inputs.extraction if inputs else None,
        report=_saved_page(content, installation.reports_place, run),
        seconds=line.cost.seconds,
    )
    return outcome, content
