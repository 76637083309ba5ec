"""This module shows how the versions have done over time, in charts and in one sentence."""

import math
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, Self

from ease_pipeline.evaluation.metrics import NDCG
from ease_pipeline.postgres.database import Transaction
from ease_pipeline.registry.versions import Registry, Version
from ease_pipeline.report.charts import Chart, Reading, Series, chart
from ease_pipeline.report.readers import when

VERSIONS_SHOWN = 60
TREND_SPAN = timedelta(days=31)
NAMES = {"published": "Our lists", "trending": "Trending items", "popularity": "All-time best sellers"}


@dataclass(frozen=True)
class History:
    trained: list[Version]
    live: Version | None
    live_metrics: list[dict[str, Any]]

    @classmethod
    def read(cls, transaction: Transaction, registry: Registry) -> Self:
        trained = [record for record in registry.versions if record.trained_as == record.version][-VERSIONS_SHOWN:]
        return cls(trained, registry.live, transaction.rows("live_metric_series", count=VERSIONS_SHOWN)[::-1])

    @property
    def trend(self) -> str:
        """Compare leads over trending items, since the scores themselves rise and fall with the season."""
        if not (live := self.live) or not (now := live.quality):
            return "The live lists have no score, so there is nothing to compare."
        earlier = [kept for kept in self.trained if kept.status == "published" and kept.version < live.trained_as]
        scored = [(kept, kept.quality) for kept in earlier if kept.quality and not kept.was_rolled_back]
        if not scored:
            return "No earlier version has a score, so it is too soon to say whether the lists are getting better."
        first, then = next(
            (entry for entry in scored if live.created_at - entry[0].created_at <= TREND_SPAN), scored[-1]
        )
        change, margin = now.difference - then.difference, math.hypot(now.margin, then.margin)
        how = "show no real change" if abs(change) <= margin else "have got better" if change > 0 else "have got worse"
        return (
            f"The lists {how} since version {first.version} of {when(first.created_at)}: their lead over trending "
            f"items went from {then.difference:+.3f} to {now.difference:+.3f}, where chance explains ±{margin:.3f}."
        )

    @property
    def charts(self) -> list[Chart]:
        rejected = [record.created_at for record in self.trained if record.status == "rejected"]
        scores = [(record.created_at, record.quality) for record in self.trained if record.quality]
        held_out = [
            Series(NAMES["published"], "own", [Reading(at, found.ndcg, found.ndcg_margin) for at, found in scores]),
            Series(NAMES["trending"], "trending", [Reading(at, found.trending) for at, found in scores]),
        ]
        coverage = [Reading(at, found.coverage) for at, found in scores if found.coverage is not None]
        afterwards = [
            Series(name, "own" if key == "published" else key, self._afterwards(key)) for key, name in NAMES.items()
        ]
        found = [
            chart("The score on held-out rows", held_out, ".2f", rejected, "Bars show the uncertainty."),
            chart("Items in any top ten", [Series("", "own", coverage)], ".0%", rejected, "This is an exact count."),
            chart(
                "The score on what people took next",
                afterwards,
                ".2f",
                rejected,
                "The uncertainty is at most that of the bars.",
            ),
        ]
        for title, field in (("Rows in the source", "source_rows"), ("Users", "users"), ("Items", "items")):
            sizes = [Reading(record.created_at, getattr(record, field)) for record in self.trained]
            found.append(chart(title, [Series("", "size", sizes)], ",.0f", rejected))
        return list(filter(None, found))

    def _afterwards(self, lists: str) -> list[Reading]:
        """A user's score lies between 0 and 1, so its mean and the number of users bound the uncertainty."""
        scores = [(row, row["metrics"][lists][NDCG]) for row in self.live_metrics if lists in row["metrics"]]
        return [
            Reading(
                row["measured_at"],
                score,
                2 * math.sqrt(score * (1 - score) / row["users"]) if lists == "published" else 0,
            )
            for row, score in scores
        ]
