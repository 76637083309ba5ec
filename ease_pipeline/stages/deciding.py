"""Whether tonight needs any training."""

from enum import Enum, auto

from ease_pipeline.files import digest
from ease_pipeline.interactions.matrix import Interactions
from ease_pipeline.publishing.rules import Rules
from ease_pipeline.registry.versions import Digests, Version
from ease_pipeline.stages.job import Job
from ease_pipeline.stages.tuning import stored_tuning


class Decision(Enum):
    TRAIN = auto()
    REFRESH = auto()
    UNCHANGED = auto()
    REJECT_AGAIN = auto()


def inputs_digest(job: Job, data: Interactions) -> str:
    settings = job.settings
    return digest(data.fingerprint, settings.source.meaning(), settings.model.meaning(), sorted(job.registry.erased))


def digests(job: Job, data: Interactions, rules: Rules) -> Digests:
    live = job.registry.live
    gate = digest(job.settings.gate.model_dump(), live and live.trained_as)
    return Digests(data=data.fingerprint, inputs=inputs_digest(job, data), rules=rules.digest, gate=gate)


def decide(job: Job, tonight: Digests, force: bool) -> Decision:
    registry, tuning = job.registry, stored_tuning(job)
    last, live = registry.last_attempt, registry.live
    if force or last is None:
        return Decision.TRAIN
    if last.status == "rejected" and (last.digests.inputs, last.digests.gate) == (tonight.inputs, tonight.gate):
        return Decision.REJECT_AGAIN

    def would_repeat(version: Version) -> bool:
        retuned = tuning and tuning.created_at > version.trained_at and tuning.choices != version.choices
        return version.digests.inputs == tonight.inputs and not retuned

    # Training one of these again would change nothing, or would undo a person's choice.
    settled = [version for version in registry.versions if version is live or version.was_rolled_back]
    if last.status == "published" or (last.status == "withheld" and registry.is_held):
        settled.append(last)
    if live is None or not any(map(would_repeat, settled)):
        return Decision.TRAIN
    return Decision.UNCHANGED if live.digests.rules == tonight.rules else Decision.REFRESH
