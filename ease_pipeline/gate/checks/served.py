"""These checks compare the final lists, after time and rules, with those that readers have.

A night and a refresh both come here.
"""

from dataclasses import dataclass

import numpy as np

from ease_pipeline.core.arrays import Array, ListItems, Mask, Positions
from ease_pipeline.core.settings import GateSettings, Settings
from ease_pipeline.data.ids import Ids
from ease_pipeline.evaluation.metrics import CUTOFF
from ease_pipeline.gate.baseline import Baseline
from ease_pipeline.gate.check import Check
from ease_pipeline.gate.checks.quality import OTHER_VALUES, concentration
from ease_pipeline.gate.history import History
from ease_pipeline.gate.profiles.profile import RulesProfile

LENGTH, FALLBACK, RULES, BANS, CHURN, CONCENTRATION = SERVED_CHECKS = (
    "list_length",
    "fallback_share",
    "rule_effect",
    "lost_bans",
    "served_churn",
    "served_concentration",
)
ITEMS_EXCUSED = 3  # Withdrawing an item must always go through, even one that is in every list.
FEWEST_SERVED = 20
FEWEST_BANS = 20
MOST_BANS_LOST = 0.9
LOOK_AT_RULES = "Look at what publish.eligible_items, publish.exclude and publish.categories select today."


@dataclass(frozen=True, eq=False)
class ServedSample:
    """This holds the same users' lists then and now, in tonight's columns. Each array has the shape (users, depth)."""

    items: Ids
    then: ListItems
    now: ListItems
    comparable: ListItems | None  # tonight's at the baseline's tuned values; None if R holds other values
    is_forbidden: Mask  # for each entry of `then`: by today's rules
    is_seen: Mask  # likewise: by the user, since
    is_served: Mask  # (users,)
    rules: RulesProfile
    rules_changed: bool
    model_effect: tuple[float, float] = (0.0, 0.0)  # on churn and on concentration


def _commonest(items: Array, count: int = ITEMS_EXCUSED) -> tuple[Positions, int]:
    """Return the commonest few of the items, and how many places they fill."""
    distinct, counts = np.unique(items, return_counts=True)
    top = np.argsort(-counts, kind="stable")[:count]
    return distinct[top], int(counts[top].sum())


def _examples(sample: ServedSample, items: Array) -> str:
    return ", ".join(sample.items.take(_commonest(items[items >= 0])[0]).texts())


def _length(sample: ServedSample, both: Mask, baseline: Baseline, gate: GateSettings) -> Check:
    before, after = ((lists[both] != -1).sum(axis=1) for lists in (sample.then, sample.now))
    # A very short list may lose an item or two, but not its last.
    loss = max(before.sum() - (after + np.where(after > 0, np.clip(before - after, 0, 2), 0)).sum(), 0) / before.sum()
    finding = f"Sampled users' lists went from {before.mean():.0f} items to {after.mean():.0f}."
    limit = baseline.history.limit(LENGTH, gate.max_list_loss) + baseline.expected_loss("items")
    examples = _examples(sample, sample.then[sample.is_forbidden])
    advice = f"At most {limit:.0%} may go. {LOOK_AT_RULES}" + (f" They now leave out {examples}." if examples else "")
    return Check.at_most(LENGTH, loss, limit, finding, advice)


def _fallback(sample: ServedSample, baseline: Baseline, gate: GateSettings) -> Check:
    before, after = ((lists[:, 0] != -1).mean() for lists in (sample.then, sample.now))
    finding = (
        f"{1 - after:.0%} of sampled users would get only popular items, against {1 - before:.0%} in {baseline.name}."
    )
    limit = baseline.widened(baseline.history.limit(FALLBACK, 2 * gate.max_list_loss))
    return Check.at_most(
        FALLBACK,
        max(1 - after / before, 0),
        limit,
        finding,
        f"Look at publish.active_within, and at the newest times. {LOOK_AT_RULES}",
    )


def _rule_effect(sample: ServedSample, baseline: Baseline, gate: GateSettings) -> Check:
    def removed(depth: int | None) -> tuple[float, float]:
        lists = sample.then[:, :depth]
        forbidden, places = lists[sample.is_forbidden[:, :depth]], int(np.count_nonzero(lists != -1))
        excused = _commonest(forbidden)[1]
        return (len(forbidden) - excused) / max(places - excused, 1), len(forbidden) / places

    effect, whole = max(removed(CUTOFF), removed(None))
    finding = (
        f"Today's rules take away {whole:.0%} of the entries that readers have{baseline.history.against_usual(RULES)}."
    )
    excused = baseline.pace if baseline.turnover > 0.01 else 0
    limit = baseline.widened(baseline.history.limit(RULES, gate.max_rule_effect), excused)
    advice = f"Among them are {_examples(sample, sample.then[sample.is_forbidden])}. {LOOK_AT_RULES}"
    return Check.at_most(RULES, effect, limit, finding, advice)


def _bans(sample: ServedSample, history: History, exclude: str | None) -> Check:
    """Check that the bans have not vanished.

    The fewest that were ever accepted count, so that a flood of bans may be taken back.
    """
    earlier = [
        accepted.profile.rules.bans
        for accepted in history.accepted
        if accepted.profile.rules and accepted.settings.publish.exclude == exclude
    ]
    if not exclude:
        return Check.skipped(BANS, "publish.exclude is not set.")
    if not earlier:
        return Check.skipped(BANS, "No earlier version recorded the bans of this publish.exclude.")
    fewest, bans = min(earlier), sample.rules.bans
    loss = max(1 - bans / fewest, 0) if fewest >= FEWEST_BANS else 0.0
    finding = f"publish.exclude selects {bans:,} pairs, where at least {fewest:,} is usual."
    return Check.at_most(
        BANS, loss, MOST_BANS_LOST, finding, "Users would get what they must not. Look at the table that it reads."
    )


def _reopened(sample: ServedSample, baseline: Baseline) -> float:
    """Give the share of what may be recommended now that could not be then."""
    if then := baseline.accepted.profile.rules:
        return 1 - then.allowed_share / max(sample.rules.allowed_share, 1e-9)
    before, after = (int(np.count_nonzero(lists != -1)) for lists in (sample.then, sample.now))
    return sample.rules_changed * (1 - before / max(after, 1))


def _change(
    sample: ServedSample, lists: ListItems, both: Mask, baseline: Baseline, gate: GateSettings, look: str
) -> list[Check]:
    """Check how much of the top tens changed, and whether a few items have taken them over."""
    then, now, history = sample.then[both, :CUTOFF], lists[both, :CUTOFF], baseline.history
    is_same = then[:, :, None] == now[:, None, :]
    could_stay = (then >= 0) & ~(sample.is_forbidden | sample.is_seen)[both, :CUTOFF]
    newcomers = now[(now >= 0) & ~is_same.any(axis=1)]
    excused = _commonest(newcomers)[1] * sample.rules_changed  # a few items that are back in stock
    churn = max((could_stay & ~is_same.any(axis=2)).sum() - excused, 0) / max(could_stay.sum(), 1)
    advice = f"The items that gained most are {_examples(sample, newcomers)}. {look}".strip()
    finding = f"{churn:.0%} of the entries in readers' top tens gave way to others{history.against_usual(CHURN)}."
    limit = baseline.widened(
        gate.max_served_churn, baseline.replaced, sample.model_effect[0], _reopened(sample, baseline)
    )
    checks = [Check.at_most(CHURN, churn, history.limit(CHURN, limit), finding, advice)]
    before, after = (concentration(row[row >= 0].tolist() for row in lists) for lists in (then, now))
    finding = f"Ten items fill {after:.0%} of readers' top tens, against {before:.0%} in {baseline.name}."
    limit = baseline.widened(gate.max_served_concentration_rise, baseline.pace / 2) + sample.model_effect[1]
    return [*checks, Check.at_most(CONCENTRATION, after - before, history.limit(CONCENTRATION, limit), finding, advice)]


def check_served(sample: ServedSample, baseline: Baseline, settings: Settings, look: str) -> list[Check]:
    gate, had_one = settings.gate, sample.then[:, 0] != -1
    bans, both = _bans(sample, baseline.history, settings.publish.exclude), had_one & sample.is_served
    too_few = f"Too little data to judge: under {FEWEST_SERVED} sampled users have a list in both versions."
    if had_one.sum() < FEWEST_SERVED:
        return [bans if name == BANS else Check.skipped(name, too_few) for name in SERVED_CHECKS]
    is_enough = both.sum() >= FEWEST_SERVED
    checks = [
        _length(sample, both, baseline, gate) if is_enough else Check.skipped(LENGTH, too_few),
        _fallback(sample, baseline, gate),
        _rule_effect(sample, baseline, gate),
        bans,
    ]
    if sample.comparable is None or not is_enough:
        return checks + [Check.skipped(name, OTHER_VALUES if is_enough else too_few) for name in (CHURN, CONCENTRATION)]
    return checks + _change(sample, sample.comparable, both, baseline, gate, look)
