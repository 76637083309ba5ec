"""A report opens with three sentences: what happened, what readers get, and what to do.

They use no term of the trade.
"""

from typing import NamedTuple

from ease_pipeline.gate.check import Check, failures
from ease_pipeline.registry.versions import Version
from ease_pipeline.report.readers import Readers, when


class Opening(NamedTuple):
    happened: str
    readers: str
    to_do: str


def cause(checks: list[Check]) -> str:
    """Say why a version was rejected, as a clause that can follow "because"."""
    finding = failures(checks)[0].finding.removesuffix(".")
    return finding[0].lower() + finding[1:]


def opening(status: str, version: Version, checks: list[Check], readers: Readers) -> Opening:
    number, registry = version.version, readers.registry
    warnings = sum(check.outcome == "warned" for check in checks)
    nothing = "There is nothing to do."
    if warnings:
        nothing = f"There is nothing to do, but do read the {'warnings' if warnings > 1 else 'warning'} below."
    if registry.is_held:
        nothing = f"When the trouble is over, end the hold with “ease promote {registry.live_number}”, or a later one."
    promote = f"“ease promote {number}”"
    if status == "unchanged":
        happened, to_do = "Nothing has changed in the data, so no new version was made.", nothing
    elif status == "rejected" and version.status != "rejected":
        happened = f"No version was made, because {cause(checks)}."
        to_do = "Mend the cause, or accept the change with “ease rules --force” if it was meant. Then run again."
    elif status == "rejected":
        happened = f"Version {number} was rejected, because {cause(checks)}."
        to_do = "Mend the cause and run again."
        if version.has_lists:
            to_do = f"Mend the cause and run again, or publish it with {promote} if the change was meant."
        if (registry.live_number or 0) > number:
            to_do = "A later version has been published, so there is nothing to do."
    elif status == "withheld":
        happened = f"Version {number} passed its checks, but a hold, a dry run or a person's choice kept it back."
        to_do = f"If you like the lists below, publish them with {promote}."
    else:
        how = "was made" if version.was_promoted else "was published"
        later = ", and then promoted" if version.was_promoted else ""
        if version.was_rolled_back:
            later = ", and later rolled back"
        happened, to_do = f"Version {number} {how} on {when(version.created_at)}{later}.", nothing
    return Opening(happened, readers.sentence, to_do)
