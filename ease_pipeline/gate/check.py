"""Every check reports in the same form: an outcome, what it measured, its limit and a sentence."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, Self

CheckOutcome = Literal["passed", "warned", "failed", "skipped"]

NO_TIMES = "The source has no times."


@dataclass(frozen=True)
class Check:
    name: str
    outcome: CheckOutcome
    value: float | None
    limit: float | None
    detail: str
    finding: str = ""  # For a check that can fail, this is the start of `detail`, without the advice.

    @classmethod
    def at_most(cls, name: str, value: float, limit: float, finding: str, advice: str) -> Self:
        """Pass if the value is within the limit, so NaN fails.

        A value that is not finite is left out, as JSON cannot hold it.
        """
        shown = float(value) if abs(value) < float("inf") else None
        if value <= limit:
            return cls(name, "passed", shown, float(limit), finding, finding)
        return cls(name, "failed", shown, float(limit), f"{finding} {advice}", finding)

    @classmethod
    def passed(cls, name: str, finding: str) -> Self:
        return cls(name, "passed", None, None, finding)

    @classmethod
    def skipped(cls, name: str, reason: str) -> Self:
        return cls(name, "skipped", None, None, reason)


def failures(checks: Iterable[Check]) -> list[Check]:
    return [check for check in checks if check.outcome == "failed"]
