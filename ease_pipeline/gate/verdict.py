"""The verdict is what the gate concludes about a version."""

from dataclasses import dataclass

from ease_pipeline.core.errors import UsageError
from ease_pipeline.core.settings_file import suggestion
from ease_pipeline.gate.check import Check, failures
from ease_pipeline.gate.checks.edits import EDIT
from ease_pipeline.gate.checks.quality import QUALITY_CHECKS
from ease_pipeline.gate.checks.rollback import ROLLED_BACK
from ease_pipeline.gate.checks.rules import RULE_CHECKS
from ease_pipeline.gate.checks.served import SERVED_CHECKS
from ease_pipeline.gate.profiles.profile import Profile
from ease_pipeline.gate.screening import DATA_CHECKS

COMPARISONS = (*DATA_CHECKS, EDIT, *QUALITY_CHECKS, *SERVED_CHECKS, *RULE_CHECKS, ROLLED_BACK)


@dataclass(frozen=True)
class Verdict:
    checks: list[Check]
    profile: Profile

    @property
    def passed(self) -> bool:
        return not failures(self.checks)

    @property
    def weights_are_sound(self) -> bool:
        return self.profile.model is not None


def figures_of(checks: list[Check]) -> dict[str, float]:
    return {check.name: check.value for check in checks if check.value is not None}


def require_known_checks(names: list[str]) -> None:
    for name in (name for name in names if name not in COMPARISONS):
        raise UsageError(
            f"gate.warn_only names {name!r}, which is no check that may only warn.{suggestion(name, COMPARISONS)}\n"
            "Use the names that a rejection gives. The checks of the weights always reject."
        )
