"""The history holds the versions that were accepted before. They say what is usual for this shop."""

import math
from dataclasses import dataclass, field, replace
from itertools import takewhile

import numpy as np

from ease_pipeline.core.settings import GateSettings, Settings
from ease_pipeline.gate.check import Check
from ease_pipeline.gate.profiles.profile import Profile
from ease_pipeline.scoring.choices import Choices

NIGHTS_REMEMBERED = 30
BEYOND_USUAL = 1.5
# A fault that one of these has found stays in the data, and they find it again however many days pass.
FIND_IT_AGAIN = (
    "past_rows",
    "recent_rows",
    "restamped_items",
    "lost_top_items",
    "copied_users",
    "new_",
    "undated_rows",
)
LARGER_IS_BETTER = ("beats_popularity",)


@dataclass(frozen=True, eq=False)
class Accepted:
    """This is a trained version that readers were given, or its latest refresh."""

    version: int
    trained_as: int
    was_promoted: bool
    is_kept: bool
    pairs: int
    settings: Settings
    choices: Choices
    rule_digests: tuple[str, str]  # of the rules that shape lists, and of the stock and the bans
    ndcg: dict[str, tuple[float, float]]  # each kind's on hidden items, and its standard error
    profile: Profile


@dataclass(frozen=True, eq=False)
class History:
    accepted: list[Accepted] = field(default_factory=list)  # the live one first, and then back in time
    standing: list[tuple[int, list[Check]]] = field(default_factory=list)  # rejections since then, oldest first
    erased: dict[str, float] = field(default_factory=dict)  # the share of the live R's items and pairs

    @property
    def live(self) -> Accepted | None:
        return next(iter(self.accepted), None)

    def lineage(self, start: Accepted) -> list[Accepted]:
        """List `start` and the versions whose data it continues, back to the last change that somebody meant."""
        by_number, line = {night.trained_as: night for night in self.accepted}, [start]
        while (earlier := by_number.get(line[-1].profile.follows or 0)) and earlier not in line:
            line.append(earlier)
        return line

    def states(self, gate: GateSettings) -> list[Accepted]:
        """List the versions whose data tonight's may continue: the live one, the one before it, and any from before a
        break.

        Going further back along an unbroken line would hide whatever had happened to the days in between.
        """
        if self.live is None:
            return []
        unbroken = list(takewhile(lambda night: night.settings.gate == gate, self.lineage(self.live)))
        return [night for night in self.accepted if night not in unbroken[2:]]

    def usual(self, name: str) -> float | None:
        """Give the 90th percentile of what a check measured on the nights that passed by themselves."""
        figures = [
            night.profile.figures[name]
            for night in self.accepted
            if name in night.profile.figures and not night.was_promoted
        ]
        return float(np.quantile(figures, 0.9)) if figures else None

    def limit(self, name: str, fixed: float, is_share: bool = True) -> float:
        """Give a check's limit, which is at least `fixed` and somewhat above what is usual.

        A promoted figure counts as usual only while every night since has been like it.
        """
        usual = self.usual(name) or 0.0
        for night in takewhile(lambda night: night.profile.figures.get(name, 0) > fixed, self.accepted):
            if night.was_promoted:
                usual = max(usual, night.profile.figures[name])
        return max(fixed, beyond(usual, BEYOND_USUAL, is_share))

    def against_usual(self, name: str) -> str:
        usual = self.usual(name)
        return "" if usual is None else f", where up to {max(usual, 0):.0%} is usual"

    def uphold(self, checks: list[Check]) -> list[Check]:
        """Keep the limit at which a check rejected, so that waiting never gets the same fault through.

        Some checks find their fault again however many days pass. If one of those failed, only it keeps its limit. The
        others may then widen with the new days, so that a mended source passes.
        """
        limits: dict[str, tuple[int, float]] = {}
        for version, failed in self.standing:
            lasting = [check for check in failed if check.name.startswith(FIND_IT_AGAIN)]
            for check in lasting or failed:
                if check.limit is not None:
                    limits.setdefault(check.name, (version, check.limit))

        def upheld(check: Check) -> Check:
            version, limit = limits.get(check.name, (0, math.inf))
            if (
                check.outcome != "passed"
                or check.value is None
                or check.value <= limit
                or check.name in LARGER_IS_BETTER
            ):
                return check
            detail = f"{check.detail} Version {version} was rejected for this, and neither mended nor promoted."
            return replace(check, outcome="failed", limit=limit, detail=detail)

        return list(map(upheld, checks))


def beyond(usual: float, factor: float, is_share: bool) -> float:
    """Put a limit above what is usual. A share cannot pass 1, so its limit goes at most half way there."""
    return min(factor * usual, (1 + usual) / 2) if is_share else factor * usual
