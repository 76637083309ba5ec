"""One rule turns any measure's history into its limit."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ease_pipeline.core.settings import GateSettings, Settings
from ease_pipeline.core.settings_file import suggestion
from ease_pipeline.gate.check import Check, Measure
from ease_pipeline.gate.checks import EVERY_CHECK

USUAL_QUANTILE = 0.9  # What happens once a week is usual.
ERRORS = 3.5  # Dozens of measures are taken each night, so fewer standard errors would raise false alarms.
LEAST_ROOM = 0.25  # However high the usual value is, the least effect is taken as a share of at least this much.
REVERSED = 2.0  # A figure that has lost this share of its usual size has turned into its opposite.


def settings_fault(settings: Settings) -> str | None:
    """Say what must be corrected before a night can run. Only the gate knows the names of its checks."""
    gate = settings.gate
    unknown = [name for name in (*gate.warn_only, *gate.limits) if name not in EVERY_CHECK]
    if not unknown:
        return settings.fault
    name = unknown[0]
    key = "limits" if name in gate.limits else "warn_only"
    return (
        f"gate.{key} names {name!r}, which is no check with a limit.{suggestion(name, EVERY_CHECK)}\n"
        "Use the names that a rejection gives. Checks of the weights always reject."
    )


def with_evidence(measures: Iterable[Measure]) -> list[Measure]:
    """Leave out the measures that pass only because chance could explain anything, as it can with a handful of rows."""
    return [measure for measure in measures if ERRORS * measure.error < max(measure.value, REVERSED)]


class _Judged(NamedTuple):
    measure: Measure
    limit: float
    is_fatal: bool

    @property
    def gravity(self) -> tuple[bool, float]:
        return self.is_fatal, self.measure.value - self.limit


@dataclass(frozen=True)
class Judge:
    """A judge sets measures against their limits.

    Attributes:
        gate: The settings that move the limits.
        names: Gives the names of items by their ids, for the examples in a finding.
        nights: What each remembered version measured, by `Measure.key`.
        accepted: The values that the live version has beyond its limits, by `Measure.key`.
    """

    gate: GateSettings
    names: Callable[[list[str]], dict[str, str]]
    nights: Sequence[Mapping[str, float]] = ()
    accepted: Mapping[str, float] = field(default_factory=dict)

    def _least(self, name: str) -> float:
        """Give the smallest effect that fails a check under these settings."""
        if name in self.gate.limits:
            return self.gate.limits[name]
        # A small share grows in proportion to the tolerance, and a large one never reaches the whole.
        return float(1 - (1 - EVERY_CHECK[name].least) ** self.gate.tolerance)

    def limit(self, measure: Measure, accepted: float = 0.0) -> float:
        """Put the least effect on top of what is usual, as a share of the room that is left, and stay above noise.

        Args:
            measure: What the limit is for.
            accepted: A value that counts as usual, because somebody promoted a version that had it.
        """
        earlier = measure.earlier
        if earlier is None:
            earlier = [night[measure.key] * measure.nights for night in self.nights if measure.key in night]
        usual = max(float(np.quantile([0, *earlier], USUAL_QUANTILE, method="lower")), accepted)
        room = max(1 - usual, LEAST_ROOM)
        return max(usual + self._least(measure.check) * room, ERRORS * measure.error)

    def beyond(self, measures: Sequence[Measure]) -> dict[str, float]:
        """Give the values that count as usual once this version is accepted. They do so for as long as they last."""
        measures = with_evidence(measures)
        measured = {measure.key for measure in measures}
        lasting = {key: value for key, value in self.accepted.items() if key not in measured}
        for measure in measures:
            if measure.only_warns:
                continue
            threshold = self._least(measure.check) if measure.key in self.accepted else self.limit(measure)
            if measure.value > threshold:
                lasting[measure.key] = max(measure.value, lasting.get(measure.key, 0))
        return lasting

    def _check(self, judged: _Judged, shown: set[str]) -> Check:
        """Word a measure's outcome. `shown` collects the queries that were given, so that each is given once."""
        measure, limit, is_fatal = judged
        value = float(measure.value)
        is_share = not isinstance(measure.value, bool)
        figures = f"It measured {max(value, 0):.0%}, where the limit is {limit:.0%}." if is_share else ""
        if value <= limit:
            return Check(measure.check, "passed", value=value, limit=limit, detail=figures or measure.finding)
        ids = list(measure.items)
        names = self.names(ids)
        examples = f" (such as {', '.join(names.get(item, item) for item in ids)})" if ids else ""
        finding = measure.finding.replace("{items}", examples)
        look = "" if measure.look in shown else measure.look
        shown.add(look)
        return Check(
            name=measure.check,
            outcome="failed" if is_fatal else "warned",
            value=value,
            limit=limit,
            detail=" ".join(filter(None, [finding, figures, EVERY_CHECK[measure.check].advice, look])),
            finding=finding,
        )

    def checks(self, measures: Iterable[Measure]) -> list[Check]:
        """Report each check that has measures, by the one that is nearest to its limit or furthest past it."""
        measures = list(measures)
        judged = []
        for measure in with_evidence(measures):
            only_warns = measure.only_warns or measure.check in self.gate.warn_only
            limit = self.limit(measure, 0 if only_warns else self.accepted.get(measure.key, 0))
            judged.append(_Judged(measure, limit, is_fatal=measure.value > limit and not only_warns))
        judged.sort(key=lambda entry: entry.gravity)
        worst = {entry.measure.check: entry for entry in judged}
        shown: set[str] = set()
        measured = {measure.check for measure in measures}
        checks = []
        for name in EVERY_CHECK:
            if name in worst:
                checks.append(self._check(worst[name], shown))
            elif name in measured:
                checks.append(Check(name, "skipped", value=None, limit=None, detail="It has too few rows to go by."))
        return checks
