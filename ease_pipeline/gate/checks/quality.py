"""These checks ask whether tonight's model, by its plain scores, is as good as the baseline, and its lists as varied
and as steady.
"""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from enum import Enum, auto

from ease_pipeline.core.settings import GateSettings, Settings
from ease_pipeline.evaluation.metrics import CUTOFF
from ease_pipeline.gate.baseline import Baseline
from ease_pipeline.gate.check import Check
from ease_pipeline.gate.history import Accepted
from ease_pipeline.gate.profiles.profile import ModelProfile, Quality, TopTens
from ease_pipeline.models.kinds import KINDS
from ease_pipeline.scoring.choices import Choices

DROP, POPULARITY, CONCENTRATION, CHURN = QUALITY_CHECKS = (
    "metric_drop",
    "beats_popularity",
    "list_concentration",
    "list_churn",
)
STAND_IN = "item-knn"
BEYOND_NOISE = 3.0  # This is in standard errors. Over a year of nights, two would raise false alarms.
FEWEST_JUDGED = 30
SUSPICIOUS_RISE = 0.5
TOO_FEW = f"Too little data to judge: it takes {FEWEST_JUDGED} users with two items or more."
OTHER_VALUES = "An edit of the settings changed what R holds, so scores cannot be compared. The source's rows were."


class Likeness(Enum):
    """This says how far tonight's model can be compared with the baseline's."""

    SAME = auto()
    OTHER_MODEL = auto()  # the same R, but another λ or kind, so item-knn is compared in its place
    OTHER_VALUES = auto()

    @classmethod
    def of(cls, settings: Settings, choices: Choices, then: Accepted) -> "Likeness":
        def same(section: str, *keys: str) -> bool:
            return all(
                getattr(getattr(settings, section), key) == getattr(getattr(then.settings, section), key)
                for key in keys
            )

        if not same(
            "source", "time", "positive", "value", "event", "weights", "aggregate", "transform", "anonymous_user"
        ):
            return cls.OTHER_VALUES
        if not same("model", "min_item_users", "min_user_items", "max_user_weight"):
            return cls.OTHER_VALUES
        if KINDS[settings.model.kind].uses_regularization:
            is_same = choices.of_model == then.choices.of_model
        else:
            is_same = same("model", "neighbors", "shrinkage")
        if is_same and same("model", "kind"):
            return cls.SAME
        return cls.OTHER_MODEL if same("model", "neighbors", "shrinkage") else cls.OTHER_VALUES


def concentration(lists: Iterable[Sequence[int]]) -> float:
    """Give the share of all places that the ten most listed items fill."""
    counts = Counter(item for items in lists for item in items)
    return sum(count for _, count in counts.most_common(CUTOFF)) / max(counts.total(), 1)


def _churn(now: TopTens, then: TopTens) -> float | None:
    """Give the share of earlier entries that are gone, or None if too few users are in both samples."""
    shared = [user for user, items in now.items() if items and then.get(user)]
    if len(shared) < FEWEST_JUDGED:
        return None
    return 1 - sum(len({*now[user]} & {*then[user]}) for user in shared) / sum(len(then[user]) for user in shared)


def _rise(now: TopTens, then: TopTens) -> float:
    return concentration(now.values()) - concentration(then.values())


def model_effect(now: ModelProfile, then: ModelProfile) -> tuple[float, float]:
    """Estimate the churn and the rise in concentration that come from another λ or kind of model.

    Item-knn's lists depend on neither, so whatever they do not share is put down to the model.
    """
    churn = (_churn(now.lists, then.lists) or 0) - (_churn(now.neighbor_lists, then.neighbor_lists) or 0) / 2
    shared_rise = _rise(now.neighbor_lists, then.neighbor_lists) if then.neighbor_lists else 0
    return max(churn, 0), max(_rise(now.lists, then.lists) - max(shared_rise, 0), 0)


def _drop(
    whose: str, now: tuple[float, float], then: tuple[float, float], baseline: Baseline, gate: GateSettings, look: str
) -> Check:
    noise, drop = BEYOND_NOISE * math.hypot(now[1], then[1]), then[0] - now[0]
    finding = f"{whose} NDCG@10 on hidden items went from {then[0]:.3f} to {now[0]:.3f}."
    limit = max(noise, (gate.max_metric_drop + baseline.renewal / 2) * then[0])
    check = Check.at_most(
        DROP, drop, limit, finding, f"A drop of {limit:.3f} could be chance. Look for noise in the item column. {look}"
    )
    if -drop > max(noise, (SUSPICIOUS_RISE + baseline.renewal) * then[0]):
        return replace(check, outcome="warned", detail=f"{finding} Such a jump often comes from bots or copied users.")
    return check


def _popularity(now: Quality, used_to_win: bool, look: str) -> Check:
    finding = f"NDCG@10 on hidden items is {now.ndcg:.3f}, and popularity's is {now.ndcg - now.lead:.3f}."
    check = Check(POPULARITY, "passed", now.lead, 0.0, finding, finding)
    if now.lead >= 0:
        return check
    if used_to_win and now.lead < -BEYOND_NOISE * now.lead_error:
        return replace(check, outcome="failed", detail=f"{finding} The model always won before. {look}")
    advice = "THE MODEL LOSES TO POPULAR ITEMS. `ease evaluate` shows whether the published blend does too."
    return replace(check, outcome="warned", detail=f"{finding} {advice}")


def _judged(profile: ModelProfile | None) -> Quality | None:
    return profile.quality if profile and profile.quality and profile.quality.users >= FEWEST_JUDGED else None


def _used_to_win(baseline: Baseline) -> bool:
    """Say whether the model clearly beat popularity on every remembered night, on data that is
    still mostly tonight's.
    """
    earlier = [_judged(ancestor.profile.model) for ancestor in baseline.history.lineage(baseline.accepted)]
    return baseline.renewal < 0.5 and all(judged and judged.lead >= judged.lead_error for judged in earlier)


def _check_lists(
    whose: str, now: TopTens, then: TopTens, baseline: Baseline, gate: GateSettings, look: str
) -> list[Check]:
    history, advice = baseline.history, f"Look for a flood of rows for a few items. {look}"
    before, after = concentration(then.values()), concentration(now.values())
    finding = f"Ten items fill {after:.0%} of {whose} plain top tens, against {before:.0%} in {baseline.name}."
    checks = [
        Check.at_most(CONCENTRATION, after - before, gate.max_concentration_rise + baseline.renewal, finding, advice)
    ]
    if (churn := _churn(now, then)) is None:
        return [
            *checks,
            Check.skipped(
                CHURN, f"Too little data to judge: under {FEWEST_JUDGED} sampled users are in both versions."
            ),
        ]
    finding = f"{churn:.0%} of the entries in {whose} plain top tens changed{history.against_usual(CHURN)}."
    return [*checks, Check.at_most(CHURN, churn, baseline.widened(gate.max_churn), finding, advice)]


def check_quality(
    now: ModelProfile,
    ndcg: dict[str, tuple[float, float]],
    baseline: Baseline | None,
    likeness: Likeness,
    gate: GateSettings,
    look: str,
    reason: str = "",
) -> list[Check]:
    """Compare tonight's model with the baseline's.

    `ndcg` has each kind's figure with its standard error. `reason` says why there is no baseline, and `look` is a query
    for the advice.
    """
    quality, then = _judged(now), baseline.accepted.profile.model if baseline else None
    if baseline and likeness is Likeness.OTHER_VALUES:
        then, reason = None, OTHER_VALUES
    unmeasured = TOO_FEW if now.quality or not ndcg else "The model could not be fitted a second time, to measure it."
    used_to_win = bool(baseline and then and likeness is Likeness.SAME and _used_to_win(baseline))
    popularity = _popularity(quality, used_to_win, look) if quality else Check.skipped(POPULARITY, unmeasured)
    if not (baseline and then):
        return [
            Check.skipped(DROP, reason),
            popularity,
            Check.skipped(CONCENTRATION, reason),
            Check.skipped(CHURN, reason),
        ]
    drop, earlier, before = Check.skipped(DROP, unmeasured), baseline.accepted.ndcg, _judged(then)
    if likeness is Likeness.SAME and quality and before:
        drop = _drop("The model's", (quality.ndcg, quality.error), (before.ndcg, before.error), baseline, gate, look)
    elif before and STAND_IN in ndcg and STAND_IN in earlier:
        drop = _drop(
            f"The model differs, so {STAND_IN} stands in: its", ndcg[STAND_IN], earlier[STAND_IN], baseline, gate, look
        )
    if likeness is Likeness.SAME:
        return [drop, popularity, *_check_lists("the", now.lists, then.lists, baseline, gate, look)]
    if not then.neighbor_lists:
        return [
            drop,
            popularity,
            *(
                Check.skipped(name, f"λ or the kind of model changed, and {baseline.name} has no lists of {STAND_IN}.")
                for name in (CONCENTRATION, CHURN)
            ),
        ]
    return [
        drop,
        popularity,
        *_check_lists(f"{STAND_IN}'s", now.neighbor_lists, then.neighbor_lists, baseline, gate, look),
    ]
