"""Making our SQL functions compare ids as the source does."""

import logging

import psycopg

from ease_pipeline.core.checksums import digest
from ease_pipeline.data.source.spellings import Comparison, Comparisons
from ease_pipeline.postgres.database import Transaction
from ease_pipeline.postgres.queries import query
from ease_pipeline.registry.versions import Registry

log = logging.getLogger(__name__)


def _define(transaction: Transaction, role: str, type_name: str, comparison: Comparison) -> None:
    def run(name: str, expression: str) -> None:
        suffix = digest(comparison.template)[:8]
        transaction.driver.execute(query(name).format(role=role, type=type_name, expression=expression, suffix=suffix))

    run("compare_ids_by", comparison.sql("id"))
    if role == "item":
        each = "ARRAY(SELECT comparable_item(id) FROM unnest(ids) AS id)"
        run("compare_id_arrays_by", each if comparison.template else "ids")
    if comparison.template:
        run("index_ids_by", comparison.sql(f"{role}_id"))


def compare_ids_as(transaction: Transaction, registry: Registry, comparisons: Comparisons) -> None:
    transaction.run("record_comparisons", comparisons=comparisons.templates)
    for role, type_name in (("user", registry.user_type), ("item", registry.item_type)):
        try:
            with transaction.driver.transaction():
                _define(transaction, role, type_name, getattr(comparisons, role))
        except psycopg.errors.UndefinedObject as absence:
            log.warning("The SQL functions need %s ids as they are spelled: %s.", role, absence.diag.message_primary)
