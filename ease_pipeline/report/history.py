"""This module shows how the versions have done over time, in charts and in one sentence."""

import math
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, NamedTuple, Self

from ease_pipeline.evaluation.metrics import NDCG, AgainstTrending
from ease_pipeline.postgres.database import Transaction
from ease_pipeline.registry.versions import Registry, Version
from ease_pipeline.report.charts import Chart, Reading, Series, chart
from ease_pipeline.report.readers import when

VERSIONS_SHOWN = 60
TREND_SPAN = timedelta(days=31)
STANDARD_ERRORS = 2  # A bar reaches this many above and below its point.
NAMES = {"published": "Our lists", "trending": "Trending items", "popularity": "All-time best sellers"}
SIZES = {"source_rows": "Rows in the source", "users": "Users", "items": "Items"}  # These are fields of a version.


class Change(NamedTuple):
    """This is how the lists have changed. `how` can follow "The lists", and `evidence` can follow a colon."""

    how: str
    evidence: str


def change_between(then: AgainstTrending, now: AgainstTrending) -> Change:
    """Compare leads over trending items, since the scores themselves rise and fall with the season."""
    margin = math.hypot(now.margin, then.margin)
    gain = now.difference - then.difference
    how = "have got better" if gain > 0 else "have got worse"
    if abs(gain) <= margin:
        how = "show no real change"
    evidence = (
        f"their lead over trending items went from {then.difference:+.3f} to {now.difference:+.3f}, "
        f"where chance explains ±{margin:.3f}"
    )
    return Change(how, evidence)


@dataclass(frozen=True)
class History:
    """This is how the latest versions have done.

    Attributes:
        trained: The versions that have a model of their own, oldest first.
        live_metrics: How live lists did against what users took next, oldest first.
    """

    trained: list[Version]
    live: Version | None
    live_metrics: list[dict[str, Any]]

    @classmethod
    def read(cls, transaction: Transaction, registry: Registry) -> Self:
        trained = [version for version in registry.versions if version.trained_as == version.version]
        newest_first = transaction.rows("live_metric_series", count=VERSIONS_SHOWN)
        return cls(trained=trained[-VERSIONS_SHOWN:], live=registry.live, live_metrics=newest_first[::-1])

    def _baseline(self, live: Version) -> Version | None:
        """Choose the oldest earlier version within TREND_SPAN that has a score, or else the latest one before that."""
        published = [kept for kept in self.trained if kept.status == "published" and not kept.was_rolled_back]
        scored = [kept for kept in published if kept.quality and kept.version < live.trained_as]
        recent = [kept for kept in scored if live.created_at - kept.created_at <= TREND_SPAN]
        if recent:
            return recent[0]
        return scored[-1] if scored else None

    @property
    def trend(self) -> str:
        if not self.live or not self.live.quality:
            return "The live lists have no score, so there is nothing to compare."
        baseline = self._baseline(self.live)
        if not baseline or not baseline.quality:
            return "No earlier version has a score, so it is too soon to say whether the lists are getting better."
        how, evidence = change_between(baseline.quality, self.live.quality)
        return f"The lists {how} since version {baseline.version} of {when(baseline.created_at)}: {evidence}."

    @property
    def charts(self) -> list[Chart]:
        rejected = [version.created_at for version in self.trained if version.status == "rejected"]
        scores = [(version.created_at, version.quality) for version in self.trained if version.quality]
        ours = [Reading(moment, quality.ndcg, quality.ndcg_margin) for moment, quality in scores]
        trending = [Reading(moment, quality.trending) for moment, quality in scores]
        coverage = [Reading(moment, quality.coverage) for moment, quality in scores if quality.coverage is not None]
        found = [
            chart(
                "The score on held-out rows",
                [Series(NAMES["published"], "own", ours), Series(NAMES["trending"], "trending", trending)],
                ".2f",
                rejected=rejected,
                note="Bars show the uncertainty.",
            ),
            chart(
                "Items in any top ten",
                [Series("", "own", coverage)],
                ".0%",
                rejected=rejected,
                note="This is an exact count of the night's lists.",
            ),
            chart(
                "The score on what people took next",
                [self._afterwards(lists) for lists in NAMES],
                ".2f",
                rejected=rejected,
                note="The uncertainty is at most that of the bars.",
            ),
        ]
        for field, title in SIZES.items():
            sizes = [Reading(version.created_at, getattr(version, field)) for version in self.trained]
            found.append(chart(title, [Series("", "size", sizes)], ",.0f", rejected=rejected))
        return list(filter(None, found))

    def _afterwards(self, lists: str) -> Series:
        """Give the scores of one kind of lists on what people took next. Only ours get bars."""
        is_ours = lists == "published"
        readings = []
        for row in self.live_metrics:
            if lists not in row["metrics"]:
                continue
            score = row["metrics"][lists][NDCG]
            # A user's score lies between 0 and 1, so its mean and the number of users bound the uncertainty.
            margin = STANDARD_ERRORS * math.sqrt(score * (1 - score) / row["users"]) if is_ours else 0
            readings.append(Reading(row["measured_at"], score, margin))
        return Series(NAMES[lists], "own" if is_ours else lists, readings)
