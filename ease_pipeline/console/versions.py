"""These pages show the versions over time, each one's report, and any two side by side."""

from ease_pipeline.client import UserId
from ease_pipeline.console.look import Look, NotFoundError, Page, items_of_entries
from ease_pipeline.core.errors import UsageError
from ease_pipeline.gate.check import failures
from ease_pipeline.gate.records import read_checks
from ease_pipeline.registry.versions import Version
from ease_pipeline.report.content import read_report
from ease_pipeline.report.examples import moves_between, top_ten_shares
from ease_pipeline.report.history import History
from ease_pipeline.report.readers import Readers

COMPARED_USERS = 5
LIST_LENGTH = 6


def _ways(look: Look) -> dict[int, str]:
    """Give the flow that would make each kept version live."""
    return {version.version: way for version, way in Readers.read(look.transaction, look.registry).others}


def _kept(look: Look, key: str) -> Version:
    """Give the kept version whose number the address has under a key."""
    try:
        return look.registry.require_kept(look.number(key) or 0, of_any_variant=True)
    except UsageError as error:
        raise NotFoundError(str(error)) from None


def versions(look: Look) -> Page:
    registry = look.registry
    values = {
        "registry": registry,
        "history": History.read(look.transaction, registry),
        "versions": [version for version in reversed(registry.every_version) if version.is_kept or not version.variant],
        "comparable": [version for version in reversed(registry.every_kept) if version.has_lists],
        "ways": _ways(look),
    }
    return Page("versions", values)


def report(look: Look) -> Page:
    registry = look.registry
    number = look.number("version")
    version = next((kept for kept in registry.kept if kept.version == number), None)
    if not version:
        raise NotFoundError("Only a version that is kept has a report here. Those of earlier runs are in the store.")
    content = read_report(
        look.transaction,
        look.site.addresses.source,
        look.site.settings,
        registry,
        status=version.status,
        version=version,
        checks=read_checks(look.transaction, version.version),
        naming=look.naming,
    )
    return Page("report_page", {"registry": registry, "report": content, "ways": _ways(look)})


def _compared_users(look: Look, version: Version) -> list[UserId]:
    """Give the customer whom the address names, if any, and then a sample."""
    sample = list(look.transaction.run("sampled_users", version=version.version, k=COMPARED_USERS).scalars())
    named = look.user(look.query.get("customer", "").strip())
    return [named, *sample] if named else sample


def compare(look: Look) -> Page:
    transaction = look.transaction
    first = _kept(look, "a")
    second = _kept(look, "b")
    pair = [first, second]
    customers = {}
    items = []
    for user in _compared_users(look, first):
        customers[user] = [look.lists.recommend(user, k=LIST_LENGTH, version=version.version) for version in pair]
        for entries in customers[user]:
            items += items_of_entries(entries)
    moves = moves_between(top_ten_shares(transaction, first.version), top_ten_shares(transaction, second.version))
    for kind in moves:
        items += [move.item for move in kind.shown]
    values = {
        "registry": look.registry,
        "pair": pair,
        "failed": [failures(read_checks(transaction, version.version)) for version in pair],
        "customers": customers,
        "moves": moves,
        "ways": _ways(look),
    }
    return Page("compare", values, items)
