"""What a check reports."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, Self

CheckOutcome = Literal["passed", "warned", "failed", "skipped"]

FORMAT_1 = "The yardstick was made by the first release, which did not record this. The next version will."
NO_TIMES = "The source has no times."


@dataclass(frozen=True)
class Check:
    name: str
    outcome: CheckOutcome
    value: float | None
    limit: float | None
    detail: str

    @classmethod
    def at_most(cls, name: str, value: float, limit: float, finding: str, advice: str) -> Self:
        """NaN fails. A value that is not finite is left out, as JSON cannot hold it."""
        shown = float(value) if abs(value) < float("inf") else None
        if value <= limit:
            return cls(name, "passed", shown, float(limit), finding)
        return cls(name, "failed", shown, float(limit), f"{finding} {advice}")

    @classmethod
    def passed(cls, name: str, finding: str) -> Self:
        return cls(name, "passed", None, None, finding)

    @classmethod
    def skipped(cls, name: str, reason: str) -> Self:
        return cls(name, "skipped", None, None, reason)


def failures(checks: Iterable[Check]) -> list[Check]:
    return [check for check in checks if check.outcome == "failed"]
