"""A report opens with three sentences: what happened, what readers get, and what to do.

They use no term of the trade.
"""

from typing import Literal, NamedTuple, TypeAlias

from ease_pipeline.gate.check import Check, failures
from ease_pipeline.registry.versions import Version
from ease_pipeline.report.readers import Readers, when

Tone: TypeAlias = Literal["good", "warn", "bad", "quiet"]


class Opening(NamedTuple):
    """These are the three sentences. The `tone` chooses the colour behind them."""

    happened: str
    readers: str
    to_do: str
    tone: Tone


def cause(checks: list[Check]) -> str:
    """Say why a version was rejected, as a clause that can follow "because"."""
    finding = failures(checks)[0].finding.removesuffix(".")
    return finding[0].lower() + finding[1:]


def _attention(concerns: int) -> str:
    if not concerns:
        return "There is nothing to do."
    return "One thing needs your attention." if concerns == 1 else f"{concerns} things need your attention."


def _after_rejection(version: Version, live_number: int | None) -> str:
    if live_number and live_number > version.version:
        return "A later version has been published since."
    if version.has_lists:
        promote = f"“ease promote {version.version}”"
        return f"Mend the cause and run again, or publish it with {promote} if the change was meant."
    return "Mend the cause and run again."


def _publication(version: Version) -> str:
    how = "was made" if version.was_promoted else "was published"
    start = f"Version {version.version} {how} on {when(version.created_at)}"
    if version.was_rolled_back:
        return f"{start}, and later rolled back."
    return f"{start}, and then promoted." if version.was_promoted else f"{start}."


def opening(
    status: str, version: Version, checks: list[Check], readers: Readers, *, concerns: int, unchanged: str
) -> Opening:
    """Write a report's opening.

    Args:
        status: How the run ended: `published`, `rejected`, `withheld` or `unchanged`.
        concerns: The number of things that need attention.
        unchanged: A sentence on why no version was made, if that is the status.
    """
    number = version.version
    live_number = readers.registry.live_number
    tone: Tone = "warn" if concerns else "good"
    to_do = _attention(concerns)
    if status == "unchanged":
        happened = unchanged
    elif status == "rejected" and version.status != "rejected":  # The stock or the bans were refused.
        happened = f"No version was made, because {cause(checks)}."
        to_do = "Mend the cause, or accept the change with “ease rules --force” if it was meant. Then run again."
        tone = "bad"
    elif status == "rejected":
        happened = f"Version {number} was rejected, because {cause(checks)}."
        to_do = _after_rejection(version, live_number)
        tone = "bad"
    elif status == "withheld":
        happened = f"Version {number} passed its checks, but a hold, a dry run or a person's choice kept it back."
        to_do = f"If you like the lists below, publish them with “ease promote {number}”."
        tone = "warn"
    else:
        happened = _publication(version)
        if number != live_number:
            to_do = "Readers no longer get it."
            tone = "quiet"
    return Opening(happened=happened, readers=readers.sentence, to_do=to_do, tone=tone)
