"""This module calls the SQL functions over psycopg's pool. Each call ends in time, whatever Postgres does."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from http import HTTPStatus
from typing import Any, Self

import psycopg
from psycopg import errors
from psycopg.pq import TransactionStatus
from psycopg_pool import AsyncConnectionPool, TooManyRequests

from ease_pipeline.api.limits import DATABASE_SECONDS, MOST_WAITING
from ease_pipeline.api.refusals import RefusalError, warn_seldom
from ease_pipeline.postgres.address import DATABASE_VARIABLE, REPLICA_VARIABLE, Address
from ease_pipeline.postgres.faults import classify
from ease_pipeline.postgres.qualifying import schema_name
from ease_pipeline.postgres.queries import identifier

RECONNECT_SECONDS = 1  # The pool then stops doubling its pauses, and the next call makes it try again.
LOST_SERVER_MILLISECONDS = 10_000  # The system gives up on a connection whose packets go unanswered for this long.
WARM_SECONDS = 1  # A connection then goes back to the pool, which replaces old ones.
NEEDED_GRANTS = {"http_page": [], "http_events": ["log_event"], "http_showings": ["log_shown"]}


class BadValueError(Exception):
    """A SQL function has refused a value of the caller's.

    Attributes:
        field: The field of the body that has it.
        reason: Why. It may name settings.
    """

    def __init__(self, error: psycopg.Error) -> None:
        said = error.diag.message_primary or ""
        self.field = error.diag.column_name or "body"
        self.reason = f"{said[:1].upper()}{said[1:]}. {error.diag.message_hint or ''}".strip()


def _is_callers_fault(error: psycopg.Error) -> bool:
    is_refused = isinstance(error, errors.InvalidParameterValue | errors.ProgramLimitExceeded)
    return (is_refused and bool(error.diag.column_name)) or isinstance(error, errors.UntranslatableCharacter)


def _connection_class(address: Address) -> type[psycopg.AsyncConnection[Any]]:
    """The pool connects in the background, so only its connections can say why that fails."""

    class Connection(psycopg.AsyncConnection[Any]):
        @classmethod
        async def connect(cls, *arguments: Any, **options: Any) -> Self:
            try:
                return await super().connect(*arguments, **options)
            except psycopg.Error as error:
                warn_seldom(str(classify(error, address)), is_urgent=True)
                raise

    return Connection


class Functions:
    """This calls our functions in one database, each in a transaction of its own.

    Its connections hold no setting or prepared statement, so it also works through a transaction pooler.
    """

    def __init__(self, address: Address, schema: str, connections: int) -> None:
        self._address = address
        self._schema = schema
        self._running: set[asyncio.Task[str]] = set()
        self._warm: psycopg.AsyncConnection[Any] | None = None
        self._warm_until = 0.0
        patient = {"connect_timeout": str(DATABASE_SECONDS), "tcp_user_timeout": str(LOST_SERVER_MILLISECONDS)}
        self._pool = AsyncConnectionPool(
            Address(address.variable, patient | address.parameters).conninfo,
            connection_class=_connection_class(address),
            kwargs={"autocommit": True, "prepare_threshold": None},
            min_size=1,
            max_size=connections,
            max_waiting=MOST_WAITING,
            reconnect_timeout=RECONNECT_SECONDS,
            open=False,
        )

    @asynccontextmanager
    async def opened(self) -> AsyncIterator[None]:
        logging.getLogger("psycopg.pool").setLevel(logging.ERROR)  # It would log each try to connect.
        async with self._pool:
            yield
            if self._warm:
                await self._pool.putconn(self._warm)

    async def _borrow(self) -> psycopg.AsyncConnection[Any]:
        connection = self._warm
        self._warm = None
        if not connection:
            connection = await self._pool.getconn()
            self._warm_until = time.monotonic() + WARM_SECONDS
        return connection

    async def _give_back(self, connection: psycopg.AsyncConnection[Any]) -> None:
        """Keep the connection for the next call, if no other is running.

        The pool lends its connections in turn, and a server process that has rested is slow to answer.
        """
        is_idle = connection.info.transaction_status == TransactionStatus.IDLE
        if is_idle and len(self._running) == 1 and not self._warm and time.monotonic() < self._warm_until:
            self._warm = connection
        else:
            await self._pool.putconn(connection)

    async def _on_any_connection(self, function: str, argument: str) -> str:
        statement = f"SELECT {schema_name(self._schema)}.{function}(CAST(%s AS pg_catalog.jsonb))"
        # After a restart of Postgres, each idle connection fails once. Receipts make a second try safe.
        for tries_left in range(self._pool.max_size, -1, -1):
            connection = await self._borrow()
            try:
                cursor = await connection.execute(statement, [argument])
                [(answer,)] = await cursor.fetchall()
                break
            except errors.ReadOnlySqlTransaction:
                await connection.close()  # It would stay so after a failover, or once the server takes writes again.
                raise
            except psycopg.OperationalError:
                if not (connection.broken and tries_left):
                    raise
            finally:
                await self._give_back(connection)
        return str(answer)

    def _forget(self, task: asyncio.Task[str]) -> None:
        self._running.discard(task)
        with suppress(asyncio.CancelledError):
            task.exception()  # Otherwise asyncio would log the error of a call that nobody waits for any more.

    async def _in_time(self, function: str, argument: str) -> str:
        """Cancelling a statement can itself take seconds, so that goes on after the caller has had an answer."""
        task = asyncio.create_task(self._on_any_connection(function, argument))
        self._running.add(task)
        task.add_done_callback(self._forget)
        try:
            await asyncio.wait([task], timeout=DATABASE_SECONDS)
            if not task.done():
                raise TimeoutError
            return task.result()
        finally:
            task.cancel()

    def _cause(self, error: psycopg.Error | TimeoutError, function: str) -> str:
        place = f"Postgres at {self._address}"
        schema = identifier(self._schema)
        if isinstance(error, TimeoutError):
            return f"{place} gave no answer within {DATABASE_SECONDS} seconds."
        if isinstance(error, TooManyRequests):
            return f"{MOST_WAITING} calls are waiting for {place}. If that has cores to spare, raise api.connections."
        if isinstance(error, errors.InvalidSchemaName | errors.UndefinedFunction):
            return f"{place} has no schema {schema} of this release. Run `ease run`, or `ease upgrade` if it has lists."
        if isinstance(error, errors.ObjectNotInPrerequisiteState):
            return f"No version is live in the schema {schema}. Publish one with `ease run`."
        if isinstance(error, errors.ReadOnlySqlTransaction):
            return (
                f"{place} takes no writes. {DATABASE_VARIABLE} must name the primary, and {REPLICA_VARIABLE} a replica."
            )
        if isinstance(error, errors.InsufficientPrivilege):
            functions = ", ".join(f"{schema}.{name}" for name in [function, *NEEDED_GRANTS[function]])
            role = identifier(self._address.parameters.get("user", "your_role"))
            return (
                f"{place} has not let the role call {function}. As the schema's owner, run: "
                f"GRANT USAGE ON SCHEMA {schema} TO {role}; GRANT EXECUTE ON FUNCTION {functions} TO {role};"
            )
        return str(classify(error, self._address))

    async def call(self, function: str, argument: str) -> str:
        """Call a function with a text of JSON, and give its answer. What it wrote is committed by then.

        Raises:
            BadValueError: The function has refused a value.
            RefusalError: Postgres is slow or away, or has failed. Only the log says how.
        """
        try:
            return await self._in_time(function, argument)
        except (psycopg.Error, TimeoutError) as error:
            if isinstance(error, psycopg.Error) and _is_callers_fault(error):
                raise BadValueError(error) from None
            cause = self._cause(error, function)
            message = "The database is not available. Try again later. The API's log has the cause."
            raise RefusalError(HTTPStatus.SERVICE_UNAVAILABLE, message, cause=cause, retry_after=1) from None
