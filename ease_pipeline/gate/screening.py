"""Screening judges the data, before anything learns from it."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from ease_pipeline.core.settings import GateSettings, Settings
from ease_pipeline.gate.baseline import Baseline, why_not_comparable
from ease_pipeline.gate.check import Check, failures
from ease_pipeline.gate.checks.edits import EDIT, check_edit
from ease_pipeline.gate.checks.events import EVENTS, check_events, stopped_events
from ease_pipeline.gate.checks.new_rows import NEW_ROW_CHECKS, check_new_rows
from ease_pipeline.gate.checks.past import PAST_CHECKS, check_past
from ease_pipeline.gate.checks.sizes import SIZE_CHECKS, check_freshness, check_sizes
from ease_pipeline.gate.checks.users import USER_CHECKS, check_users
from ease_pipeline.gate.evidence import Evidence
from ease_pipeline.gate.history import History
from ease_pipeline.gate.profiles.profile import DataProfile

DATA_CHECKS = (*SIZE_CHECKS, *USER_CHECKS, *PAST_CHECKS, *NEW_ROW_CHECKS, EVENTS)
STATE = "earlier_state"


@dataclass(frozen=True, eq=False)
class Screening:
    profile: DataProfile
    checks: list[Check]
    history: History
    baseline: Baseline | None = None  # the accepted version that tonight's data continues, or else the live one
    at_old_settings: bool = False  # the edit changed the rows, so the source was judged as the live version reads it

    @property
    def passed(self) -> bool:
        return not failures(self.checks)


def settle(checks: list[Check], history: History, gate: GateSettings) -> list[Check]:
    """Apply earlier rejections, which keep their limits, and gate.warn_only, which turns failures into warnings."""
    return [
        replace(check, outcome="warned") if check.outcome == "failed" and check.name in gate.warn_only else check
        for check in history.uphold(checks)
    ]


def _compare(tonight: Evidence, baseline: Baseline, settings: Settings) -> list[Check]:
    gate = settings.gate
    checks = [
        *check_sizes(tonight, baseline, gate),
        *check_users(tonight, baseline, gate),
        *check_past(tonight, baseline, gate),
        *check_new_rows(tonight, baseline, gate),
        check_events(tonight, baseline),
    ]
    unmeasured = f"The profile of {baseline.name} holds nothing to compare with."
    checks = [
        Check.skipped(check.name, unmeasured) if check.name in baseline.data.unmeasured else check for check in checks
    ]
    if settings.source.aggregate != "sum":  # A second copy of a row then changes no list.
        gate = gate.model_copy(update={"warn_only": [*gate.warn_only, "new_duplicates"]})
    return settle(checks, baseline.history, gate)


def _continued(tonight: Evidence, history: History, settings: Settings) -> tuple[Baseline, list[Check]]:
    """Find the first accepted version whose data tonight's continues.

    If there is none, return the live one with its failures.
    """
    attempts = []
    for accepted in history.states(settings.gate):
        baseline = Baseline.of(accepted, history, tonight)
        attempts.append((baseline, _compare(tonight, baseline, settings)))
        if not failures(attempts[-1][1]):
            return attempts[-1]
    return attempts[0]


def _earlier_state(baseline: Baseline) -> Check:
    if baseline.accepted is baseline.history.live:
        return Check.passed(STATE, "The data was compared with the live version's.")
    detail = f"The data does not continue the live version's, but that of {baseline.name}: the source was put back."
    return Check(STATE, "warned", None, None, detail)


def screen_data(
    tonight: Evidence, history: History, settings: Settings, read_as_before: Callable[[], Evidence | None]
) -> Screening:
    """Run every check of the data.

    `read_as_before` reads the source under the live version's settings, if those still work.
    """
    gate, profile = settings.gate, tonight.profile
    edit = settle([check_edit(tonight, history, settings)], history, gate)
    notes = [check_freshness(profile.clock, tonight.now, gate)]
    if reason := why_not_comparable(history, gate):
        return Screening(
            profile, [*(Check.skipped(name, reason) for name in (*DATA_CHECKS, STATE)), *edit, *notes], history
        )
    (baseline, checks), at_old_settings = _continued(tonight, history, settings), False
    profile = profile.model_copy(update={"quiet_events": list(stopped_events(tonight, baseline))})
    is_edited = baseline.data.settings != profile.settings
    if failures(checks) and is_edited and not failures(edit) and (as_before := read_as_before()):
        # What differs may be the edit's doing alone. It is, if the source passes when it is read as it was before.
        baseline, checks = _continued(as_before, history, settings)
        checks = [replace(check, detail=f"Under the live version's settings: {check.detail}") for check in checks]
        at_old_settings = True
    elif not failures(checks):
        edit = [Check.passed(EDIT, f"The data continues that of {baseline.name}.")]
    return Screening(profile, [*checks, _earlier_state(baseline), *edit, *notes], history, baseline, at_old_settings)
