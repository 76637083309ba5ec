"""These pages show the versions over time, each one's report, and any two side by side."""

from ease_pipeline.console.look import Look, NotFoundError, Page, items_of
from ease_pipeline.core.errors import UsageError
from ease_pipeline.gate.check import failures
from ease_pipeline.gate.records import read_checks
from ease_pipeline.registry.versions import Version
from ease_pipeline.report.content import read_report
from ease_pipeline.report.examples import moves_between, top_ten_shares
from ease_pipeline.report.history import History
from ease_pipeline.report.readers import Readers

COMPARED_USERS, LIST_LENGTH = 5, 6


def _ways(look: Look) -> dict[int, str]:
    """Give the flow that would make each kept version live."""
    return {version.version: way for version, way in Readers.read(look.transaction, look.registry).others}


def _kept(look: Look, key: str) -> Version:
    try:
        return look.registry.require_kept(look.number(key) or 0, of_any_variant=True)
    except UsageError as error:
        raise NotFoundError(str(error)) from None


def versions(look: Look) -> Page:
    registry = look.registry
    values = {
        "history": History.read(look.transaction, registry),
        "versions": [version for version in reversed(registry.every_version) if version.is_kept or not version.variant],
        "comparable": [version for version in reversed(registry.every_kept) if version.has_lists],
        "ways": _ways(look),
    }
    return Page("versions", values)


def report(look: Look) -> Page:
    number = look.number("version")
    if not (version := next((kept for kept in look.registry.kept if kept.version == number), None)):
        raise NotFoundError("Only a version that is kept has a report here. Those of earlier runs are in the store.")
    checks = read_checks(look.transaction, version.version)
    found = read_report(look.transaction, look.source, look.settings, look.registry, version.status, version, checks)
    return Page("report_page", {"report": found, "ways": _ways(look)})


def compare(look: Look) -> Page:
    transaction, pair = look.transaction, [_kept(look, key) for key in ("a", "b")]
    own = look.user(look.query.get("customer", "").strip())
    sample = transaction.run("sampled_users", version=pair[0].version, k=COMPARED_USERS).scalars()
    customers = {
        user: [transaction.rows("recommend", user=user, k=LIST_LENGTH, version=version.version) for version in pair]
        for user in [*filter(None, [own]), *sample]
    }
    moves = moves_between(*(top_ten_shares(transaction, version.version) for version in pair))
    values = {
        "pair": pair,
        "failed": [failures(read_checks(transaction, version.version)) for version in pair],
        "customers": customers,
        "moves": moves,
        "ways": _ways(look),
    }
    listed = items_of(*(rows for both in customers.values() for rows in both))
    return Page("compare", values, [*listed, *(move.item for kind in moves for move in kind.shown)])
