"""This module makes our SQL functions compare ids as the source does, for example without regard to case."""

import logging

import psycopg

from ease_pipeline.core.checksums import digest
from ease_pipeline.data.source.spellings import Comparison, Comparisons
from ease_pipeline.postgres.database import Transaction
from ease_pipeline.postgres.queries import query
from ease_pipeline.registry.versions import Registry

log = logging.getLogger(__name__)

SEARCHED_BY_ID = {"user": ("user_lists", "user_histories"), "item": ("item_lists", "item_factors")}


def _define(transaction: Transaction, role: str, type_name: str, comparison: Comparison) -> None:
    def run(name: str, expression: str, table: str = "") -> None:
        suffix = digest(comparison.template)[:8]
        transaction.driver.execute(
            query(name).format(role=role, type=type_name, expression=expression, suffix=suffix, table=table)
        )

    run("compare_ids_by", comparison.sql("id"))
    if role == "item":
        of_array = "ARRAY(SELECT comparable_item(id) FROM unnest(ids) AS id)"
        run("compare_id_arrays_by", of_array if comparison.template else "ids")
    for table in SEARCHED_BY_ID[role] if comparison.template else ():
        run("index_ids_by", comparison.sql(f"{role}_id"), table)


def compare_ids_as(transaction: Transaction, registry: Registry, comparisons: Comparisons) -> None:
    transaction.run("record_comparisons", comparisons=comparisons.templates)
    for role, type_name in (("user", registry.user_type), ("item", registry.item_type)):
        try:
            with transaction.driver.transaction():
                _define(transaction, role, type_name, getattr(comparisons, role))
        except psycopg.errors.UndefinedObject as absence:
            log.warning("The SQL functions need %s ids as they are spelled: %s.", role, absence.diag.message_primary)
