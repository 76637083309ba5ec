"""This module decides whether tonight needs any training, by comparing digests of its inputs with those of earlier
versions.
"""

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
    return (version.digests.rules, version.digests.offer) == (rules.digest, rules.offer_digest)


def decide(registry: Registry, inputs: Inputs, force: bool) -> Decision:
    """Choose the least work that gives readers lists for tonight's data, settings and rules."""
    tonight, tuning = inputs.digests, inputs.tuning
    last, live = registry.last_attempt, registry.live
    if force or last is None:
        return Decision.TRAIN
    if last.status == "rejected" and last.is_kept and last.digests.model_copy(update={"sql": tonight.sql}) == tonight:
        return Decision.REJECT_AGAIN

    def would_repeat(version: Version) -> bool:
        """Say whether training tonight would only make that version's model again."""
        retuned = tuning and tuning.created_at > version.trained_at and tuning.choices != version.choices
        return version.digests.inputs == tonight.inputs and not retuned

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
        is_ours = (
            version.status == "rejected" and version.trained_as == live.trained_as and version.version > live.version
        )
        if is_ours and is_current(version, rules) and version.digests.gate == gate:
            return version
    return None
