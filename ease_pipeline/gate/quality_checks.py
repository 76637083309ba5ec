"""Whether tonight's model is as good as the live one, and its lists as varied and as steady."""

import math
from dataclasses import replace

from ease_pipeline.core.settings import GateSettings
from ease_pipeline.gate.baseline import Baseline, why_not_comparable
from ease_pipeline.gate.checks import Check
from ease_pipeline.gate.profile import DataProfile, ModelProfile, Quality

DROP, POPULARITY, CONCENTRATION, CHURN = NAMES = ("metric_drop", "beats_popularity", "list_concentration", "list_churn")
BEYOND_NOISE = 3.0  # standard errors: over a year of nights, two would raise false alarms
FEWEST_JUDGED = 30
SUSPICIOUS_RISE = 0.5
LOOK_AT_SOURCE = "Look at what changed in the source."


def _drop(now: Quality, live: Quality, gate: GateSettings) -> Check:
    noise, drop = BEYOND_NOISE * math.hypot(now.error, live.error), live.ndcg - now.ndcg
    finding = f"Held-out NDCG@10 went from {live.ndcg:.3f} to {now.ndcg:.3f}."
    check = Check.at_most(
        DROP, drop, max(noise, gate.max_metric_drop * live.ndcg), finding, f"That is beyond noise. {LOOK_AT_SOURCE}"
    )
    if -drop > max(noise, SUSPICIOUS_RISE * live.ndcg):
        return replace(check, outcome="warned", detail=f"{finding} Such a jump often comes from bots or copied users.")
    return check


def _popularity(now: Quality, live: Quality | None) -> Check:
    finding = f"Held-out NDCG@10 is {now.ndcg:.3f}, and popularity's is {now.ndcg - now.lead:.3f}."
    check = Check(POPULARITY, "passed", now.lead, 0.0, finding)
    if now.lead >= 0:
        return check
    if live and live.lead >= 0 and now.lead < -BEYOND_NOISE * now.lead_error:
        return replace(check, outcome="failed", detail=f"{finding} The live version did not lose. {LOOK_AT_SOURCE}")
    advice = "THE MODEL LOSES TO POPULAR ITEMS. `ease evaluate` shows whether the published blend does too."
    return replace(check, outcome="warned", detail=f"{finding} {advice}")


def _concentration(now: ModelProfile, live: ModelProfile, gate: GateSettings) -> Check:
    finding = f"Ten items fill {now.concentration:.0%} of sampled top tens, against {live.concentration:.0%} live."
    rise = now.concentration - live.concentration
    return Check.at_most(
        CONCENTRATION, rise, gate.max_concentration_rise, finding, f"The lists collapsed. {LOOK_AT_SOURCE}"
    )


def _churn(now: ModelProfile, live: ModelProfile, leeway: float, gate: GateSettings) -> Check:
    shared = [user for user, items in now.lists.items() if items and live.lists.get(user)]
    if len(shared) < FEWEST_JUDGED:
        return Check.skipped(CHURN, f"Too little data to judge: {len(shared)} sampled users are in both versions.")
    kept = sum(len({*now.lists[user]} & {*live.lists[user]}) for user in shared)
    churn = 1 - kept / sum(len(live.lists[user]) for user in shared)
    finding = f"{churn:.0%} of the entries in {len(shared)} users' top tens changed."
    return Check.at_most(
        CHURN, churn, 1 - (1 - gate.max_churn) / leeway, finding, f"That is wholesale. {LOOK_AT_SOURCE}"
    )


def _judged(profile: ModelProfile | None) -> Quality | None:
    return profile.quality if profile and profile.quality and profile.quality.users >= FEWEST_JUDGED else None


def check_quality(model: ModelProfile, data: DataProfile, baseline: Baseline | None, gate: GateSettings) -> list[Check]:
    reason = why_not_comparable(baseline, data, gate.min_users)
    live = baseline.profile.model if baseline and not reason else None
    if not reason and (live is None or live.settings != model.settings):
        live, reason = None, "The model's settings or its tuned λ changed, so this version becomes the yardstick."
    too_few = f"Too little data to judge: it takes {FEWEST_JUDGED} users with two items or more."
    quality, live_quality = _judged(model), _judged(live)
    checks = [
        _drop(quality, live_quality, gate) if quality and live_quality else Check.skipped(DROP, reason or too_few),
        _popularity(quality, live_quality) if quality else Check.skipped(POPULARITY, too_few),
    ]
    if live and baseline:
        leeway = baseline.leeway(data) + 10 * baseline.turnover(data)
        return [*checks, _concentration(model, live, gate), _churn(model, live, leeway, gate)]
    return checks + [Check.skipped(name, reason or "") for name in (CONCENTRATION, CHURN)]
