"""These checks ask whether users have appeared who are copies, of each other or of real ones."""

from ease_pipeline.core.settings import GateSettings
from ease_pipeline.gate.baseline import RENEWAL_WEIGHT, Baseline
from ease_pipeline.gate.check import Check
from ease_pipeline.gate.evidence import Evidence
from ease_pipeline.gate.profiles.users import MOST_GROUPS, SMALLEST_GROUP

LOOKALIKES, COPIES = USER_CHECKS = ("lookalike_users", "copied_users")
FEWEST_BOTS = 50
FEWEST_COPIES = 20
GROUP_SURGE = 3


def _lookalikes(tonight: Evidence, baseline: Baseline, gate: GateSettings) -> Check:
    then, now = baseline.data, tonight.profile
    growth = max(1.0, now.counts["users"] / then.counts["users"])
    unlisted = max(SMALLEST_GROUP, min(then.lookalikes.values(), default=0) * (len(then.lookalikes) >= MOST_GROUPS))
    surge = sum(
        size - then.lookalikes.get(group, 0)
        for group, size in now.lookalikes.items()
        if size > GROUP_SURGE * growth * then.lookalikes.get(group, unlisted)
    )
    # Where most people read the same headlines, each new day brings its own groups.
    expected = sum(then.lookalikes.values()) * growth * RENEWAL_WEIGHT * min(baseline.turnover, 1)
    limit = max(FEWEST_BOTS, gate.max_lookalikes * baseline.leeway * then.counts["users"]) + expected
    finding = (
        f"{surge:,} users appeared in groups that have nearly identical items, where {limit:,.0f} could be chance."
    )
    advice = f"They look like bots: filter them in source.where. {tonight.probe.lookalikes()}"
    return Check.at_most(LOOKALIKES, surge, round(limit), finding, advice)


def _copies(tonight: Evidence, baseline: Baseline, gate: GateSettings) -> Check:
    then, now = baseline.data, tonight.profile
    users = then.counts["users"]
    rise = max(now.twins - then.twins * max(1.0, now.counts["users"] / users), 0) / users
    limit = max(baseline.history.limit(COPIES, gate.max_copied_users), FEWEST_COPIES / users)
    limit += baseline.renewal * then.twins / users
    finding = f"{rise:.0%} of users gained a twin with exactly their items{baseline.history.against_usual(COPIES)}."
    return Check.at_most(
        COPIES,
        rise,
        limit,
        finding,
        f"Look for users that were loaded again under new ids. {tonight.probe.lookalikes()}",
    )


def check_users(tonight: Evidence, baseline: Baseline, gate: GateSettings) -> list[Check]:
    return [_lookalikes(tonight, baseline, gate), _copies(tonight, baseline, gate)]
