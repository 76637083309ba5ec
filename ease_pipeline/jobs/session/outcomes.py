"""These classes say how a command ended. `as_json` gives the documented keys of `--json`, and of a flow's result."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, Literal, TypeAlias

from ease_pipeline.core.errors import RejectedError
from ease_pipeline.data.store.sync import Extraction
from ease_pipeline.gate.check import Check, failures
from ease_pipeline.publishing.answers import Answer, Answers
from ease_pipeline.registry.versions import Version
from ease_pipeline.scoring.choices import Choices

RunStatus = Literal["published", "unchanged", "rejected", "withheld"]
VERSION_FIELDS = {"version", "users", "items", "interactions", "metrics", "intervals", "quality", "choices", "training"}


@dataclass(frozen=True)
class RunOutcome:
    """This is how a night or a refresh ended.

    Attributes:
        version: The version that the run made or rejected again, or else the live one.
        live_version: The number of the version that readers get now, if there is one.
        extraction: What was read of the source, or None if the run did not get that far or needed no rows.
        report: Where the run's page is, or None if it could not be saved.
        seconds: The time of each step, by its name.
    """

    status: RunStatus
    detail: str
    version: Version
    live_version: int | None
    checks: list[Check]
    extraction: Extraction | None
    report: str | None
    seconds: Mapping[str, float]

    def as_json(self) -> dict[str, Any]:
        extraction = self.extraction
        return {
            "status": self.status,
            "detail": self.detail,
            "live_version": self.live_version,
            **self.version.model_dump(mode="json", include=VERSION_FIELDS),
            "rows_read": extraction.rows_read if extraction else 0,
            "rows_skipped": extraction.rows_skipped if extraction else 0,
            "sync": extraction.method if extraction else None,
            "checks": [asdict(check) for check in self.checks],
            "seconds": dict(self.seconds),
            "report": self.report,
        }


@dataclass(frozen=True)
class TuningOutcome:
    """This is how `ease tune` ended."""

    choices: Choices
    detail: str
    status: Literal["done"] = "done"

    def as_json(self) -> dict[str, Any]:
        return asdict(self) | {"choices": self.choices.model_dump()}


@dataclass(frozen=True)
class SwitchOutcome:
    """This is how a rollback or a promotion ended. `held` says whether new versions are withheld from now on."""

    version: int
    previous_version: int | None
    held: bool
    detail: str
    status: Literal["published"] = "published"

    def as_json(self) -> dict[str, Any]:
        return asdict(self)


@dataclass(frozen=True)
class RuleReading:
    """This is what came of reading the stock or the bans.

    Attributes:
        answer: What the source said. It is None if it had not changed and nobody needed it.
        taken: How many items were withdrawn, or how many bans were added.
        given: How many items came on offer, or how many bans were lifted.
        refused: The value of each measure that failed, by its key.
    """

    name: str
    answer: Answer | None
    checks: list[Check] = field(default_factory=list)
    taken: int = 0
    given: int = 0
    refused: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class PlacementChanges:
    """This is what came of reading the placements and the segments.

    Attributes:
        applied: The placements that are new or have changed.
        removed: The placements that are no longer served.
        waiting: The new placements that are not served yet, because one of their rules failed.
        troubles: For each key of the settings that has a trouble, the rest of a sentence that begins with the key.
        experiments: A sentence on each experiment that has changed.
        kinds: A sentence on each kind of event that log_event has begun or ceased to take.
        blank: The same as `troubles`, for each rule that was applied, but selects nothing or may be a mistake.
        attributes: How many items' attributes were copied.
        labels: How many items' names, pictures and api.fields were copied.
    """

    applied: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    has_new_segments: bool = False
    waiting: list[str] = field(default_factory=list)
    troubles: dict[str, str] = field(default_factory=dict)
    experiments: list[str] = field(default_factory=list)
    kinds: list[str] = field(default_factory=list)
    blank: dict[str, str] = field(default_factory=dict)
    attributes: int = 0
    labels: int = 0

    @property
    def summary(self) -> list[str]:
        lines = [f"The placement {name} was updated." for name in self.applied]
        lines += [f"The placement {name} was removed." for name in self.removed]
        lines += self.experiments
        lines += self.kinds
        if self.attributes:
            lines.append(f"The attributes of {self.attributes:,} item(s) were copied.")
        if self.labels:
            lines.append(f"What the API says of {self.labels:,} item(s) was copied.")
        if self.has_new_segments:
            lines.append("The users' segments were updated.")
        return lines

    @property
    def complaints(self) -> list[str]:
        lines = [f"{name} {why}" for name, why in [*self.troubles.items(), *self.blank.items()]]
        return lines + [f"The new placement {name} is not served until that is mended." for name in self.waiting]


@dataclass(frozen=True)
class RulesOutcome:
    """This is what came of applying today's rules. `fault` is the message on a mistake in the settings, if any."""

    bans: RuleReading
    stock: RuleReading
    placements: PlacementChanges
    fault: str | None = None

    @property
    def answers(self) -> Answers:
        assert self.stock.answer
        assert self.bans.answer
        return Answers(self.stock.answer, self.bans.answer)

    @property
    def checks(self) -> list[Check]:
        """Give each check once, at its worst."""
        found = sorted(
            [*self.stock.checks, *self.bans.checks],
            key=lambda check: (check.outcome == "failed", check.outcome == "warned", check.value),
        )
        return list({check.name: check for check in found}.values())

    @property
    def counts(self) -> dict[str, int]:
        return {
            "withdrawn": self.stock.taken,
            "offered": self.stock.given,
            "banned": self.bans.taken,
            "lifted": self.bans.given,
        }

    @property
    def status(self) -> Literal["done", "unchanged", "rejected"]:
        if failures(self.checks):
            return "rejected"
        return "done" if self.summary else "unchanged"

    @property
    def summary(self) -> str:
        """Say what was written, if anything."""
        words = {
            "withdrawn": "{:,} item(s) were withdrawn",
            "offered": "{:,} item(s) came on offer",
            "banned": "{:,} ban(s) were added",
            "lifted": "{:,} ban(s) were lifted",
        }
        parts = [words[name].format(count) for name, count in self.counts.items() if count]
        sentences = [f"{', and '.join(parts)}."] if parts else []
        return " ".join([*sentences, *self.placements.summary])

    @property
    def detail(self) -> str:
        lines = [self.summary] if self.summary else []
        for reading in (self.stock, self.bans):
            if refusals := failures(reading.checks):
                lines.append(f"A change of the {reading.name} was refused, because it is too large to be meant.")
                lines += [f"- {check.name}: {check.detail}" for check in refusals]
        if self.status == "rejected":
            lines.append("If this is as it should be, `ease rules --force` accepts it.")
        lines += self.placements.complaints
        if self.fault:
            lines += ["The rules were read as far as the settings allow.", self.fault]
        return "\n".join(lines) or "The rules have not changed."

    def as_json(self) -> dict[str, Any]:
        checks = [asdict(check) for check in self.checks]
        return {
            "status": self.status,
            "detail": self.detail,
            **self.counts,
            "placements": self.placements.applied,
            "checks": checks,
        }


Outcome: TypeAlias = RunOutcome | TuningOutcome | SwitchOutcome | RulesOutcome


def answer(outcome: Outcome) -> dict[str, Any]:
    """Return the outcome as JSON.

    A rejection is raised, so that it fails the flow and sets the command's exit status.
    """
    if outcome.status == "rejected":
        raise RejectedError(outcome.detail, outcome.as_json())
    return outcome.as_json()
