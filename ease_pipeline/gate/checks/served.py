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
from ease_pipeline.gate.profiles.profile import RulesProfile

LENGTH, FALLBACK, CHURN, CONCENTRATION = SERVED_CHECKS = (
    "list_length",
    "fallback_share",
    "served_churn",
    "served_concentration",
)
ITEMS_EXCUSED = 3  # Withdrawing an item must always go through, even one that is in every list.
FEWEST_SERVED = 20
LOOK_AT_RULES = "Look at what publish.categories selects today, and at the families."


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


def commonest(items: Array, count: int = ITEMS_EXCUSED) -> tuple[Positions, int]:
    """Return the commonest few of the items, and how many places they fill."""
    distinct, counts = np.unique(items, return_counts=True)
    top = np.argsort(-counts, kind="stable")[:count]
    return distinct[top], int(counts[top].sum())


def _examples(sample: ServedSample, items: Array) -> str:
    return ", ".join(sample.items.take(commonest(items[items >= 0])[0]).texts())


def _length(sample: ServedSample, both: Mask, baseline: Baseline, gate: GateSettings) -> Check:
    before, after = ((sample.then != -1) & ~sample.is_forbidden)[both].sum(axis=1), (sample.now[both] != -1).sum(axis=1)
    # A very short list may lose an item or two, but not its last.
    loss = max(before.sum() - (after + np.where(after > 0, np.clip(before - after, 0, 2), 0)).sum(), 0) / max(
        before.sum(), 1
    )
    finding = f"Sampled users' lists went from {before.mean():.0f} items to {after.mean():.0f}."
    limit = baseline.history.limit(LENGTH, gate.max_list_loss) + baseline.expected_loss("items")
    return Check.at_most(LENGTH, loss, limit, finding, f"At most {limit:.0%} may go. {LOOK_AT_RULES}")


def _fallback(sample: ServedSample, baseline: Baseline, gate: GateSettings) -> Check:
    before, after = ((sample.then != -1) & ~sample.is_forbidden).any(axis=1).mean(), (sample.now[:, 0] != -1).mean()
    finding = (
        f"{1 - after:.0%} of sampled users would get only popular items, against {1 - before:.0%} in {baseline.name}."
    )
    limit = baseline.widened(baseline.history.limit(FALLBACK, 2 * gate.max_list_loss))
    return Check.at_most(
        FALLBACK,
        max(1 - after / before, 0) if before else 0,
        limit,
        finding,
        f"Look at publish.active_within, and at the newest times. {LOOK_AT_RULES}",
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
    excused = commonest(newcomers)[1] * sample.rules_changed  # a few items that are back in stock
    churn = max((could_stay & ~is_same.any(axis=2)).sum() - excused, 0) / max(could_stay.sum(), 1)
    advice = f"The items that gained most are {_examples(sample, newcomers)}. {look}".strip()
    finding = f"{churn:.0%} of the entries in readers' top tens gave way to others{history.against_usual(CHURN)}."
    limit = baseline.widened(
        gate.max_served_churn, baseline.replaced, sample.model_effect[0], _reopened(sample, baseline)
    )
    checks = [Check.at_most(CHURN, churn, history.limit(CHURN, limit), finding, advice)]
    before, after = (concentration(row[row >= 0].tolist() for row in lists) for lists in (then, now))
    finding = f"Ten items fill {after:.0%} of readers' top tens, against {before:.0%} in {baseline.name}."
    withdrawn = sample.is_forbidden[both, :CUTOFF].mean()  # That was judged when the stock or the bans changed.
    limit = baseline.widened(gate.max_served_concentration_rise, baseline.pace / 2, withdrawn) + sample.model_effect[1]
    return [*checks, Check.at_most(CONCENTRATION, after - before, history.limit(CONCENTRATION, limit), finding, advice)]


def check_served(sample: ServedSample, baseline: Baseline, settings: Settings, look: str) -> list[Check]:
    gate, had_one = settings.gate, sample.then[:, 0] != -1
    both = had_one & sample.is_served
    too_few = f"Too little data to judge: under {FEWEST_SERVED} sampled users have a list in both versions."
    if had_one.sum() < FEWEST_SERVED:
        return [Check.skipped(name, too_few) for name in SERVED_CHECKS]
    is_enough = both.sum() >= FEWEST_SERVED
    checks = [
        _length(sample, both, baseline, gate) if is_enough else Check.skipped(LENGTH, too_few),
        _fallback(sample, baseline, gate),
    ]
    if sample.comparable is None or not is_enough:
        return checks + [Check.skipped(name, OTHER_VALUES if is_enough else too_few) for name in (CHURN, CONCENTRATION)]
    return checks + _change(sample, sample.comparable, both, baseline, gate, look)
