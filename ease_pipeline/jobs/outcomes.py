"""These classes say how a command ended. `as_json` gives the documented keys of `--json`, and of a flow's result."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, Literal, TypeAlias

from ease_pipeline.core.errors import RejectedError
from ease_pipeline.data.store.sync import Extraction
from ease_pipeline.gate.check import Check
from ease_pipeline.registry.versions import Version
from ease_pipeline.scoring.choices import Choices

RunStatus = Literal["published", "unchanged", "rejected", "withheld"]
VERSION_FIELDS = {"version", "users", "items", "interactions", "metrics", "intervals", "choices", "training"}


@dataclass(frozen=True)
class RunOutcome:
    """This is how a night or a refresh ended."""

    status: RunStatus
    detail: str
    version: Version
    live_version: int | None
    checks: list[Check]
    extraction: Extraction | None
    report: str | None  # where the page is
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
            "sync": extraction and extraction.method,
            "checks": [asdict(check) for check in self.checks],
            "seconds": dict(self.seconds),
            "report": self.report,
        }


@dataclass(frozen=True)
class TuningOutcome:
    choices: Choices
    detail: str
    status: Literal["done"] = "done"

    def as_json(self) -> dict[str, Any]:
        return asdict(self) | {"choices": self.choices.model_dump()}


@dataclass(frozen=True)
class SwitchOutcome:
    version: int
    previous_version: int | None
    held: bool
    detail: str
    status: Literal["published"] = "published"

    def as_json(self) -> dict[str, Any]:
        return asdict(self)


Outcome: TypeAlias = RunOutcome | TuningOutcome | SwitchOutcome


def answer(outcome: Outcome) -> dict[str, Any]:
    """Return the outcome as JSON.

    A rejection is raised, so that it fails the flow and sets the command's exit status.
    """
    if outcome.status == "rejected":
        raise RejectedError(outcome.detail, outcome.as_json())
    return outcome.as_json()
