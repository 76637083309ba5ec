"""This module asks Postgres what the source's id columns refer to."""

from ease_pipeline.core.settings import SourceSettings
from ease_pipeline.data.source.schema import pick_column, source_schema
from ease_pipeline.postgres.address import Address
from ease_pipeline.postgres.queries import query


def refer_to_one_table(address: Address, source: SourceSettings) -> bool:
    """Say whether foreign keys lead from the user and from the item to the same column."""
    if source.table is None:
        return False
    with source_schema(address, allow_row_security=True) as schema:
        table = schema.find_table(source.table)
        columns = schema.columns(table, "source.table")
        user = pick_column(columns, source.user, "source.user")
        item = pick_column(columns, source.item, "source.item")
        names = [user.name, item.name]
        return schema.connection.execute(query("shared_reference"), [table, names]).fetchone() is not None
