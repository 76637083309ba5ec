"""This module sets how our Prefect server uses its SQLite file."""

from typing import Any

from prefect.server.database.configurations import AioSqliteConfiguration
from prefect.server.database.dependencies import set_database_config
from prefect.server.services.db_vacuum import schedule_vacuum_tasks
from prefect.server.services.perpetual_services import perpetual_service
from prefect.settings import get_current_settings
from sqlalchemy.ext.asyncio import AsyncSession


class _WritersQueue(AioSqliteConfiguration):
    """SQLite fails a transaction at once if it reads first and then meets another writer, and the server answers 503.

    One that takes the write lock when it begins waits for its turn instead.
    """

    def begin_transaction(self, session: AsyncSession, with_for_update: bool = False) -> Any:
        return super().begin_transaction(session, with_for_update=True)


def configure_database(*, is_short_lived: bool) -> None:
    """Have writers wait their turn. A server that `is_short_lived` serves one command, and has no UI."""
    server = get_current_settings().server
    assert server.database.connection_url is not None
    set_database_config(_WritersQueue(connection_url=server.database.connection_url.get_secret_value()))
    if is_short_lived and "flow_runs" in server.services.db_vacuum.enabled_vacuum_types:
        # By itself only a lasting server removes old runs, and under cron there never is one.
        perpetual_service(enabled_getter=lambda: True, run_in_ephemeral=True)(schedule_vacuum_tasks)
