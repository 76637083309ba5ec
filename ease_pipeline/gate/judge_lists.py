"""This module judges the final lists of a sample of users, beside those in the published tables."""

from dataclasses import replace

import numpy as np

from ease_pipeline.compute.matrices import is_stored, row_sizes
from ease_pipeline.core.arrays import ListItems
from ease_pipeline.data.dataset import Dataset
from ease_pipeline.gate.baseline import Baseline, why_not_comparable
from ease_pipeline.gate.check import Check
from ease_pipeline.gate.checks.products import NON_PRODUCTS, OFTEN, check_products
from ease_pipeline.gate.checks.quality import Likeness
from ease_pipeline.gate.checks.rollback import ROLLED_BACK, check_rollback
from ease_pipeline.gate.checks.rules import RULE_CHECKS
from ease_pipeline.gate.checks.served import SERVED_CHECKS, ServedSample, check_served
from ease_pipeline.gate.history import Accepted
from ease_pipeline.gate.judge_data import history_of
from ease_pipeline.gate.profiles.profile import RulesProfile
from ease_pipeline.gate.records import checks_of
from ease_pipeline.gate.screening import settle
from ease_pipeline.gate.verdict import Verdict, figures_of
from ease_pipeline.publishing.names import item_names
from ease_pipeline.publishing.reading import read_boosts, read_lists
from ease_pipeline.publishing.rules import Rules, boost_of
from ease_pipeline.registry.installation import Installation
from ease_pipeline.scoring.scorer import Scorer

SAMPLED_USERS = 1000
DEPTH = 100
PROMOTED_SHARE, PROMOTED_ITEMS = 0.2, 10


def describe_rules(rules: Rules, data: Dataset) -> RulesProfile:
    bans = len(rules.bans[0]) if rules.bans else 0
    unbanned = max(1 - bans / max(len(data.users) * len(data.items), 1), 0.0)
    return RulesProfile(allowed_share=float(rules.eligible_among(data.offered).mean()) * unbanned)


def _as_before(installation: Installation, rules: Rules, then: Accepted, data: Dataset, depth: int) -> Rules:
    """Combine today's answers to the rule queries with the baseline's other settings.

    An edit of those settings is meant, so its effect is not judged. Nor is that of a new boost for a few items, which
    is a promotion.
    """
    keys = then.settings.publish.model_dump(include={"exclude_seen", "active_within", "category_cap", "family_cap"})
    keys["category_cap"] = keys["category_cap"] if rules.categories else None
    rules = replace(rules, settings=rules.settings.model_copy(update=keys | {"k": depth}))
    was, now = then.settings.catalog, installation.settings.catalog
    if was.family != now.family:
        rules = replace(rules, families=None)
    if was.boost or now.boost:
        with installation.database.transaction() as transaction:
            old = replace(rules, boosts=read_boosts(transaction, then.version, data.items.type_name))
        ones = np.ones(len(data.offered), np.float32)
        before, after = (boost_of(ruling.boosts, data.offered) if ruling.boosts else ones for ruling in (old, rules))
        moved = ~np.isclose(before, after) & (before > 0) & (after > 0)  # A boost of 0 belongs to the stock.
        is_promotion = moved.sum() <= max(PROMOTED_SHARE * len(moved), PROMOTED_ITEMS)
        if was.boost != now.boost or is_promotion:
            rules = old
    return rules


def _sample(
    installation: Installation, scorer: Scorer, rules: Rules, then: Accepted, likeness: Likeness
) -> ServedSample:
    """Make tonight's lists for a sample of users, and read the same users' published ones."""
    data = scorer.data
    users = data.sample(SAMPLED_USERS, (row_sizes(data.matrix) > 0) & (np.arange(len(data.row_keys)) < len(data.users)))
    depth = min(rules.settings.k, then.settings.publish.k, DEPTH, len(data.items))
    with installation.database.transaction() as transaction:
        published = read_lists(transaction, then.version, data, users, depth)
    recipients = _as_before(installation, rules, then, data, depth).recipients(data)
    is_served = recipients.is_served[users]

    def lists(scorer: Scorer) -> ListItems:
        items = scorer.under(recipients.rules).lists(users, recipients.rules).items
        return np.where(is_served[:, None], items, np.int32(-1))

    now, earlier_values = lists(scorer), then.choices.changed(scorer.choices.of_model)
    comparable = None
    if likeness is not Likeness.OTHER_VALUES and then.settings.catalog.family in (
        None,
        installation.settings.catalog.family,
    ):
        comparable = now if earlier_values == scorer.choices else lists(Scorer.fit(scorer.model, data, earlier_values))
    is_seen = is_stored(published, data.seen[users]) & then.settings.publish.exclude_seen
    is_forbidden = (published >= 0) & ~recipients.rules.eligible[np.maximum(published, 0)]
    is_forbidden |= is_stored(published, recipients.rules.blocked[users]) & ~is_seen
    changed = (rules.digest, rules.offer_digest) != then.rule_digests
    return ServedSample(
        data.offered, published, now, comparable, is_forbidden, is_seen, is_served, describe_rules(rules, data), changed
    )


def judge_lists(
    installation: Installation,
    scorer: Scorer,
    rules: Rules,
    baseline: Baseline,
    likeness: Likeness = Likeness.SAME,
    model_effect: tuple[float, float] = (0.0, 0.0),
    look: str = "",
) -> list[Check]:
    live, then = baseline.history.live, baseline.accepted
    if live and not then.is_kept:  # Its lists have expired, but the live ones show what length is usual.
        then, likeness = live, Likeness.OTHER_VALUES
    sample = replace(_sample(installation, scorer, rules, then, likeness), model_effect=model_effect)
    return settle(
        check_served(sample, baseline, installation.settings, look), baseline.history, installation.settings.gate
    )


def judge_refresh(installation: Installation, scorer: Scorer, rules: Rules) -> Verdict:
    """Judge a refresh. The data and the model were judged when they were trained, so only the lists can fail."""
    history = history_of(installation, is_refresh=True)
    assert history.live is not None
    if reason := why_not_comparable(history, installation.settings.gate):
        served = [Check.skipped(name, reason) for name in SERVED_CHECKS]
    else:
        served = judge_lists(installation, scorer, rules, Baseline(history.live, history))
    inherited = [
        replace(check, outcome="warned", detail=f"{check.detail} This was promoted.")
        if check.outcome == "failed"
        else check
        for check in checks_of(installation, installation.registry.require_live())
        if check.name not in (*SERVED_CHECKS, *RULE_CHECKS, ROLLED_BACK, NON_PRODUCTS)
    ]
    served += [*judge_products(installation, scorer, rules), check_rollback(installation, rules, None)]
    profile = history.live.profile
    figures = profile.figures | {
        name: max(value, profile.figures.get(name, value)) for name, value in figures_of(served).items()
    }
    return Verdict(
        inherited + served, profile.model_copy(update={"rules": describe_rules(rules, scorer.data), "figures": figures})
    )


def judge_products(installation: Installation, scorer: Scorer, rules: Rules) -> list[Check]:
    data, recipients = scorer.data, rules.recipients(scorer.data)
    users = data.sample(SAMPLED_USERS // 4, np.arange(len(data.row_keys)) < len(data.users))
    lists = scorer.lists(users, replace(recipients.rules, k=min(recipients.rules.k, DEPTH))).items
    items, counts = np.unique(lists[lists >= 0], return_counts=True)
    common = counts >= OFTEN * len(users)
    shares = dict(zip(data.offered.take(items[common]).texts(), (counts[common] / len(users)).tolist(), strict=True))
    return check_products(
        data.offered,
        shares,
        item_names(installation.addresses.source, installation.settings, [*shares], installation.registry),
    )
