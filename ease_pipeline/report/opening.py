"""A report opens with three sentences: what happened, what readers get, and what to do.

They use no term of the trade.
"""

from typing import Literal, NamedTuple

from ease_pipeline.gate.check import Check, failures
from ease_pipeline.registry.versions import Version
from ease_pipeline.report.readers import Readers, when


class Opening(NamedTuple):
    happened: str
    readers: str
    to_do: str
    tone: Literal["good", "warn", "bad", "quiet"]


def cause(checks: list[Check]) -> str:
    """Say why a version was rejected, as a clause that can follow "because"."""
    finding = failures(checks)[0].finding.removesuffix(".")
    return finding[0].lower() + finding[1:]


def opening(
    status: str, version: Version, checks: list[Check], readers: Readers, concerns: int, unchanged: str
) -> Opening:
    """`unchanged` says why no version was made, if that is the status."""
    number, registry = version.version, readers.registry
    nothing = "There is nothing to do."
    if concerns:
        nothing = f"{concerns} things need your attention." if concerns > 1 else "One thing needs your attention."
    promote = f"“ease promote {number}”"
    if status == "unchanged":
        happened, to_do = unchanged, nothing
    elif status == "rejected" and version.status != "rejected":
        happened = f"No version was made, because {cause(checks)}."
        to_do = "Mend the cause, or accept the change with “ease rules --force” if it was meant. Then run again."
    elif status == "rejected":
        happened = f"Version {number} was rejected, because {cause(checks)}."
        to_do = "Mend the cause and run again."
        if version.has_lists:
            to_do = f"Mend the cause and run again, or publish it with {promote} if the change was meant."
        if (registry.live_number or 0) > number:
            to_do = "A later version has been published since."
    elif status == "withheld":
        happened = f"Version {number} passed its checks, but a hold, a dry run or a person's choice kept it back."
        to_do = f"If you like the lists below, publish them with {promote}."
    else:
        how = "was made" if version.was_promoted else "was published"
        later = ", and then promoted" if version.was_promoted else ""
        if version.was_rolled_back:
            later = ", and later rolled back"
        happened, to_do = f"Version {number} {how} on {when(version.created_at)}{later}.", nothing
        if number != registry.live_number:
            return Opening(happened, readers.sentence, "Readers no longer get it.", "quiet")
    if status == "rejected":
        return Opening(happened, readers.sentence, to_do, "bad")
    return Opening(happened, readers.sentence, to_do, "warn" if concerns or status == "withheld" else "good")
