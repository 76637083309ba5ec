"""This module guards against row-level security on the far side of a foreign table.

Our own transactions turn a policy that would hide rows into an error. postgres_fdw does not pass that setting on.
"""

from contextlib import closing

import psycopg

from ease_pipeline.core.errors import UsageError
from ease_pipeline.postgres.address import Address
from ease_pipeline.postgres.connections import connect
from ease_pipeline.postgres.queries import plain_literal, query


def _has_no_policy(address: Address, table: dict[str, str]) -> bool:
    """Ask the far side's catalog. That needs USAGE on the foreign server, and does not work on a replica."""
    with closing(connect(address)) as connection:  # Closing it rolls the temporary tables back.
        try:
            connection.execute(query("look_at_far_catalog").format(server=table["server"]))
            found = connection.execute(query("far_table_has_no_policy"), [table["far_schema"], table["far_table"]])
            return found.rowcount > 0
        except psycopg.Error:
            return False


def require_all_rows(address: Address, tables: list[dict[str, str]], setting: str) -> None:
    """Refuse any foreign table that may hide rows.

    Args:
        address: The database that has the foreign tables.
        tables: The rows of the query `foreign_tables_read`.
        setting: The setting whose SQL read them, for the error message.
    """
    for table in tables:
        if not _has_no_policy(address, table):
            section = "publish" if setting.startswith("publish") else "source"
            options = plain_literal(f"{table['options']} -c row_security=off".strip())
            raise UsageError(
                f"{setting} reads the foreign table {table['name']}, and row-level security on its far side could hide "
                "rows without a word.\nMake that an error there, with: "
                f"ALTER SERVER {table['server']} OPTIONS ({'SET' if table['options'] else 'ADD'} options {options});\n"
                f"If a policy is meant, or there is none, set {section}.allow_row_security = true."
            )
