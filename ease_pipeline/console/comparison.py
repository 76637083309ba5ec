"""This page sets two versions side by side, the earlier one first."""

from ease_pipeline.client import UserId
from ease_pipeline.console.differences import setting_differences, tuned_differences
from ease_pipeline.console.look import Look, NotFoundError, Page, items_of_entries
from ease_pipeline.console.versions import ways_to_live
from ease_pipeline.core.errors import UsageError
from ease_pipeline.evaluation.metrics import NDCG
from ease_pipeline.gate.check import failures
from ease_pipeline.gate.records import read_checks
from ease_pipeline.registry.versions import Version
from ease_pipeline.report.examples import moves_between, top_ten_shares
from ease_pipeline.report.history import change_between

COMPARED_USERS = 5
LIST_LENGTH = 6


def _kept(look: Look, key: str) -> Version:
    """Give the kept version whose number the address has under a key."""
    try:
        return look.registry.require_kept(look.number(key) or 0, of_any_variant=True)
    except UsageError as error:
        raise NotFoundError(str(error)) from None


def _compared_users(look: Look, version: Version) -> list[UserId]:
    """Give the customer whom the address names, if any, and then a sample."""
    sample = list(look.transaction.run("sampled_users", version=version.version, k=COMPARED_USERS).scalars())
    named = look.user(look.query.get("customer", ""))
    return [named, *sample] if named else sample


def _model_score(version: Version) -> float | None:
    """Give the NDCG of the model alone on hidden items, which the gate's findings quote."""
    return version.metrics.get(version.training.kind, {}).get(NDCG)


def compare(look: Look) -> Page:
    transaction = look.transaction
    pair = sorted([_kept(look, "a"), _kept(look, "b")], key=lambda version: version.version)
    earlier, later = pair
    customers = {}
    items = []
    for user in _compared_users(look, earlier):
        customers[user] = [look.lists.recommend(user, k=LIST_LENGTH, version=version.version) for version in pair]
        for entries in customers[user]:
            items += items_of_entries(entries)
    moves = moves_between(top_ten_shares(transaction, earlier.version), top_ten_shares(transaction, later.version))
    for kind in moves:
        items += [move.item for move in kind.shown]
    values = {
        "registry": look.registry,
        "pair": pair,
        "failed": [failures(read_checks(transaction, version.version)) for version in pair],
        "change": change_between(earlier.quality, later.quality) if earlier.quality and later.quality else None,
        "model_scores": [_model_score(version) for version in pair],
        "settings": setting_differences(earlier, later),
        "tuned": tuned_differences(earlier.choices, later.choices),
        "customers": customers,
        "moves": moves,
        "ways": ways_to_live(look),
    }
    return Page("compare", values, items)
