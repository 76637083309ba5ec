"""One rule turns any measure's history into its limit."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from ease_pipeline.core.settings import GateSettings, Settings
from ease_pipeline.core.settings_file import suggestion
from ease_pipeline.gate.check import Check, Measure
from ease_pipeline.gate.checks import CHECKS

USUAL_QUANTILE = 0.9  # What happens once a week is usual.
ERRORS = 3.5  # Dozens of measures are taken each night, so fewer standard errors would raise false alarms.
LEAST_ROOM = 0.25


def settings_fault(settings: Settings) -> str | None:
    """Say what must be corrected before a night can run. Only the gate knows the names of its checks."""
    gate = settings.gate
    for name in (name for name in (*gate.warn_only, *gate.limits) if name not in CHECKS):
        return (
            f"gate.{'limits' if name in gate.limits else 'warn_only'} names {name!r}, which is no check with a limit."
            f"{suggestion(name, CHECKS)}\nUse the names that a rejection gives. Checks of the weights always reject."
        )
    return settings.fault


@dataclass(frozen=True)
class Judge:
    gate: GateSettings
    names: Callable[[list[str]], dict[str, str]]  # of items
    nights: Sequence[Mapping[str, float]] = ()  # what each remembered version measured
    accepted: Mapping[str, float] = field(default_factory=dict)  # what the live version has beyond its limits

    def _least(self, name: str) -> float:
        """Give the smallest effect that fails a check under these settings."""
        if name in self.gate.limits:
            return self.gate.limits[name]
        # A small share grows in proportion to the tolerance, and a large one never reaches the whole.
        return float(1 - (1 - CHECKS[name].least) ** self.gate.tolerance)

    def limit(self, measure: Measure, accepted: float = 0.0) -> float:
        """Put the least effect on top of what is usual, as a share of the room that is left, and stay above noise."""
        earlier = measure.earlier
        if earlier is None:
            earlier = [night[measure.key] * measure.nights for night in self.nights if measure.key in night]
        usual = max(float(np.quantile([0, *earlier], USUAL_QUANTILE, method="lower")), accepted)
        return max(usual + self._least(measure.check) * max(1 - usual, LEAST_ROOM), ERRORS * measure.error)

    def beyond(self, measures: Sequence[Measure]) -> dict[str, float]:
        """Give the values that count as usual once this version is accepted. They do so for as long as they last."""
        lasting = {key: value for key, value in self.accepted.items() if all(key != found.key for found in measures)}
        for measure in (measure for measure in measures if not measure.only_warns):
            if measure.value > (self._least(measure.check) if measure.key in self.accepted else self.limit(measure)):
                lasting[measure.key] = max(measure.value, lasting.get(measure.key, 0))
        return lasting

    def _check(self, measure: Measure, limit: float, is_fatal: bool, shown: set[str]) -> Check:
        value, ids = float(measure.value), list(measure.items)
        is_share = not isinstance(measure.value, bool)
        figures = f"It measured {max(value, 0):.0%}, where the limit is {limit:.0%}." if is_share else ""
        if value <= limit:
            return Check(measure.check, "passed", value, limit, figures or measure.finding)
        names = self.names(ids)
        examples = f" (such as {', '.join(names.get(item, item) for item in ids)})" if ids else ""
        finding = measure.finding.replace("{items}", examples)
        look = "" if measure.look in shown else measure.look
        shown.add(look)
        detail = " ".join(filter(None, [finding, figures, CHECKS[measure.check].advice, look]))
        return Check(measure.check, "failed" if is_fatal else "warned", value, limit, detail, finding)

    def checks(self, measures: Iterable[Measure]) -> list[Check]:
        """Report each check that has measures, by the one that is nearest to its limit or furthest past it."""
        judged, shown = [], set[str]()
        for measure in measures:
            only_warns = measure.only_warns or measure.check in self.gate.warn_only
            limit = self.limit(measure, 0 if only_warns else self.accepted.get(measure.key, 0))
            judged.append((measure, limit, measure.value > limit and not only_warns))
        judged.sort(key=lambda entry: (entry[2], entry[0].value - entry[1]))
        worst = {entry[0].check: entry for entry in judged}
        return [self._check(*worst[name], shown) for name in CHECKS if name in worst]
