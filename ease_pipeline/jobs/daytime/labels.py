"""This module copies items' names, pictures and api.fields, as part of the step `rules`.

The role of `ease api` may not read the catalogue, which can even be in another database.
"""

from dataclasses import asdict, replace
from string import whitespace
from typing import NamedTuple

from ease_pipeline.core.errors import EaseError
from ease_pipeline.core.redaction import redacted_message
from ease_pipeline.core.settings import Settings
from ease_pipeline.data.source.catalog import describe_catalog
from ease_pipeline.data.source.schema import pick_column, source_schema
from ease_pipeline.data.source.snapshot import snapshot
from ease_pipeline.postgres.database import Transaction
from ease_pipeline.postgres.lock import RULING, take_turn
from ease_pipeline.postgres.queries import literal
from ease_pipeline.publishing.answers import CATALOG, STOCK
from ease_pipeline.publishing.catalog_copy import CatalogCopy, Difference
from ease_pipeline.publishing.rule_records import LABELS, NOT_APPLIED, RuleRecord, read_rule_records
from ease_pipeline.registry.installation import Installation


class LabelChanges(NamedTuple):
    """This is what came of copying the labels.

    Attributes:
        items: How many items' labels were written.
        trouble: The rest of a sentence that begins with LABELS, if something is wrong.
    """

    items: int = 0
    trouble: str | None = None


def _wanted(settings: Settings) -> dict[str, tuple[str, str]]:
    """Give each label's column, and the setting that names it, by its key in an entry."""
    own = {key: (name, f"catalog.{key}") for key in ("name", "image") if (name := getattr(settings.catalog, key))}
    return own | {name: (name, "api.fields") for name in settings.api.fields}


def _copy(installation: Installation) -> CatalogCopy:
    settings = installation.settings
    with source_schema(installation.addresses.source, allow_row_security=True, setting=CATALOG) as schema:
        relation, known = describe_catalog(schema, settings.catalog)
    columns = {key: pick_column(known, name, setting) for key, (name, setting) in _wanted(settings).items()}
    return CatalogCopy(
        installation=installation,
        table="item_labels",
        relation=relation,
        item=pick_column(known, settings.catalog.item or "", "catalog.item"),
        columns=list(columns.values()),
        values={
            key: f"nullif(btrim(concat({column.sql}), {literal(whitespace)}), '')" for key, column in columns.items()
        },
    )


def _difference(copy: CatalogCopy, fingerprint: str | None) -> Difference | None:
    """Find what has to be written. None means that the catalogue still has that fingerprint."""
    address = copy.installation.addresses.source
    allow_row_security = copy.installation.settings.source.allow_row_security
    if fingerprint:
        with snapshot(address, allow_row_security, CATALOG, has_few_rows=True) as source:
            if copy.has_fingerprint(source, fingerprint):
                return None
    with snapshot(address, allow_row_security, CATALOG) as source:
        return copy.difference(source)


def _record(transaction: Transaction) -> RuleRecord:
    records = read_rule_records(transaction)
    return records.get(LABELS) or RuleRecord(LABELS, now=records[STOCK].now)


def _apply(installation: Installation, before: RuleRecord) -> LabelChanges:
    copy = _copy(installation)
    difference = _difference(copy, None if before.trouble else before.fingerprint)
    if not difference:
        return LabelChanges()
    # Several names for one item may be meant, as for its sizes, but several prices would show a wrong one.
    trouble = difference.trouble if installation.settings.api.fields else None
    with installation.lock.transaction() as transaction:
        take_turn(transaction, installation.database.schema, RULING)
        record = _record(transaction)
        if record.changed_at != before.changed_at:
            return LabelChanges()  # Another reading has just written, so this difference no longer fits.
        is_whole = copy.write(transaction, difference)
        if not is_whole:
            transaction.run("drop_other_labels", keys=list(copy.values))
        fingerprint = difference.fingerprint if is_whole else None
        record = replace(record, fingerprint=fingerprint, is_set=True, changed_at=record.now, trouble=trouble)
        transaction.run("record_rule", **asdict(record))
    return LabelChanges(len(difference.rows), trouble)


def _remove(installation: Installation) -> None:
    with installation.lock.transaction() as transaction:
        take_turn(transaction, installation.database.schema, RULING)
        transaction.run("delete_all_labels")
        transaction.run("drop_rule_record", name=LABELS)


def apply_labels(installation: Installation) -> LabelChanges:
    """Bring the labels up to date. If that fails, the last ones stay."""
    settings = installation.settings
    if not settings.are_sound("catalog", "api"):
        return LabelChanges()
    with installation.database.transaction() as transaction:
        before = _record(transaction)
    try:
        if _wanted(settings):
            return _apply(installation, before)
        if (before.is_set or before.trouble) and not settings.fault:
            _remove(installation)
    except EaseError as error:
        cause = " ".join(redacted_message(str(error), installation.registry.erased).splitlines())
        trouble = f"{NOT_APPLIED} {cause}"
        with installation.lock.transaction() as transaction:
            transaction.run("record_rule_failure", name=LABELS, trouble=trouble)
        return LabelChanges(trouble=trouble)
    return LabelChanges()
