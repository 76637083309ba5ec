"""This check asks whether the source is still the same shop's, after an edit of the settings."""

from dataclasses import replace

from ease_pipeline.core.settings import Settings
from ease_pipeline.gate.baseline import Baseline
from ease_pipeline.gate.check import Check
from ease_pipeline.gate.evidence import Evidence
from ease_pipeline.gate.history import History

EDIT = "same_source"


def check_edit(tonight: Evidence, history: History, settings: Settings) -> Check:
    """Let an edit narrow or widen the rows, but not swap them for others or leave most users without a list."""
    if (live := history.live) is None:
        return Check.skipped(EDIT, "No version is live to compare with.")
    then, now, gate = live.profile.data, tonight.profile, settings.gate
    if then.settings == now.settings:
        return Check.passed(EDIT, "The settings that define the data are those of the live version.")
    baseline = Baseline.of(live, history, tonight)
    kept = (1 - then.sketches["pair"].lost_from(tonight.id_keys["pair"])) * live.pairs
    foreign = max(1 - kept / min(live.pairs, now.counts["pairs"]), 0)
    finding = f"After the edit of the settings, about {foreign:.0%} of the (user, item) pairs are another source's."
    look = tonight.probe.vanished("user", tonight.schema)
    advice = f"If this is another shop, give it a publish.schema of its own. {look}"
    # A sample of the live pairs cannot tell where a much smaller table comes from.
    is_measurable = len(then.sketches["pair"].members) * min(now.counts["pairs"] / live.pairs, 1) >= min(
        50, live.pairs / 2
    )
    same = Check.at_most(EDIT, foreign, gate.max_id_loss + baseline.expected_loss("pairs"), finding, advice)
    before, after = then.counts["users"], now.counts["users"]
    finding = f"After the edit of the settings, users went from {before:,} to {after:,}."
    limit = gate.max_shrink + baseline.expected_loss("users")
    enough = Check.at_most(EDIT, max(1 - after / before, 0), limit, finding, f"At most {limit:.0%} may go. {advice}")
    if before >= gate.min_users and enough.outcome == "failed":
        return enough
    return same if is_measurable else replace(enough, outcome="passed", detail=finding)
