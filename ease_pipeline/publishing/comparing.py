"""This module makes our SQL functions compare ids as the source does, for example without regard to case."""

import logging

import psycopg

from ease_pipeline.core.redaction import text_digest
from ease_pipeline.data.ids import TEXT
from ease_pipeline.data.source.spellings import Comparison, Comparisons
from ease_pipeline.postgres.database import Transaction
from ease_pipeline.postgres.definitions import IdTypes, define_view
from ease_pipeline.registry.versions import Registry

log = logging.getLogger(__name__)

# These tables are searched by id, by an index on these columns. The braces stand for its comparable form.
SEARCHED_BY_ID = {
    "user": {
        "personal_lists": "version, {}",
        "interest_lists": "version, {}",
        "banned_pairs": "{}",
        "user_segments": "{}",
        "showing_records": "{}",
        "event_records": "{}, kind, happened_at",
    },
    "item": {"numbered_items": "{}"},
}
# These tables have the ids as they were spelled, where the ledger has only their comparable forms.
WITH_SPELLINGS = {"user": "showing_records", "item": "numbered_items"}


def _define(transaction: Transaction, role: str, type_name: str, comparison: Comparison) -> None:
    """Define how the ids of one role, "user" or "item", compare, and convert and index the tables for that."""

    def statement(name: str, **parts: str) -> str:
        function = transaction.named(f"comparable_{role}")
        return transaction.query(name).format(function=function, type=type_name, **parts)

    def run(name: str, **parts: str) -> None:
        transaction.driver.execute(statement(name, **parts))

    if type_name == TEXT:
        spellings = transaction.named(WITH_SPELLINGS[role])
        start = statement("with_converted_forms", role=role, table=spellings, expression=comparison.sql("id"))
        run(f"convert_{role}_forms", with_converted_forms=start)
    run("compare_ids_by", expression=comparison.sql("id"))
    if role == "item":
        of_array = f"ARRAY(SELECT {transaction.named('comparable_item')}(id) FROM unnest(ids) AS id)"
        run("compare_id_arrays_by", expression=of_array if comparison.template else "ids")
    if comparison.template:
        for table, template in SEARCHED_BY_ID[role].items():
            columns = template.format(f"({comparison.sql(f'{role}_id')})")
            index = f"{table}_{text_digest(comparison.template)[:8]}"
            run("index_ids_by", index=index, table=transaction.named(table), columns=columns)


def compare_ids_as(transaction: Transaction, registry: Registry, comparisons: Comparisons) -> None:
    """Make the SQL functions compare ids in that way, and end any experiment whose users would change arms."""
    transaction.run("record_comparisons", comparisons=comparisons.templates)
    for role, type_name in (("user", registry.user_type), ("item", registry.item_type)):
        try:
            with transaction.driver.transaction():
                _define(transaction, role, type_name, getattr(comparisons, role))
        except psycopg.errors.UndefinedObject as absence:
            log.warning("The SQL functions need %s ids as they are spelled: %s.", role, absence.diag.message_primary)
    for name in transaction.run("end_experiments_whose_arms_moved").scalars():
        log.warning(
            "The experiment %s has ended, since the source's ids compare in a new way that moves its users.", name
        )
    define_view(transaction, "recommendations", IdTypes(registry.user_type, registry.item_type))
