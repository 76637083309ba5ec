"""This module decides whether tonight needs any training. It compares digests of the inputs with earlier versions'."""

from enum import Enum, auto

from ease_pipeline.jobs.steps.prepare import Inputs
from ease_pipeline.publishing.rules import Rules
from ease_pipeline.registry.versions import Registry, Version


class Decision(Enum):
    TRAIN = auto()
    REFRESH = auto()
    UNCHANGED = auto()
    REJECT_AGAIN = auto()


def is_current(version: Version, rules: Rules) -> bool:
    """Say whether a version's lists were ranked under those very rules."""
    return version.digests.rules == rules.digest and version.digests.offer == rules.offer_digest


def decide(registry: Registry, inputs: Inputs, *, force: bool) -> Decision:
    """Choose the least work that gives readers lists for tonight's data, settings and rules."""
    last = registry.last_attempt
    if force or last is None:
        return Decision.TRAIN
    tonight = inputs.digests
    # The other digests cover what the user's SQL means, so its wording is left out of the comparison.
    is_like_last = last.digests.model_copy(update={"sql": tonight.sql}) == tonight
    if last.status == "rejected" and last.is_kept and is_like_last:
        return Decision.REJECT_AGAIN

    def would_repeat(version: Version) -> bool:
        """Say whether training tonight would only make that version's model again."""
        tuning = inputs.tuning
        retuned = tuning and tuning.created_at > version.trained_at and tuning.choices != version.choices
        return version.digests.inputs == tonight.inputs and not retuned

    live = registry.live
    # Training one of these again would change nothing, or would undo a person's choice.
    settled = [version for version in registry.versions if version is live or version.version in registry.undone]
    if last.status == "published" or (last.status == "withheld" and registry.is_held):
        settled.append(last)
    if live is None or not any(map(would_repeat, settled)):
        return Decision.TRAIN
    return Decision.UNCHANGED if is_current(live, inputs.rules) else Decision.REFRESH


def rejected_refresh(registry: Registry, rules: Rules, gate: str) -> Version | None:
    """Find a rejected refresh of the live version that had the same rules and limits, and can still be promoted."""
    live = registry.require_live()
    for version in reversed(registry.kept):
        is_refresh = version.trained_as == live.trained_as and version.version > live.version
        if is_refresh and version.status == "rejected" and is_current(version, rules) and version.digests.gate == gate:
            return version
    return None
