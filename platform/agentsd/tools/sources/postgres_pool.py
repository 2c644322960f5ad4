"""Connections to PostgreSQL. Each call has a transaction of its own, and leaves nothing behind for the next."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

import psycopg
from psycopg import AsyncConnection
from psycopg.conninfo import conninfo_to_dict
from psycopg.pq import TransactionStatus
from psycopg_pool import AsyncConnectionPool, PoolTimeout

from agentsd.contracts.errors import Failure, Fault, OutcomeUnknown, ToolError
from agentsd.contracts.values import Json
from agentsd.manifests.sources.postgres import PostgresSource
from agentsd.store.secrets import Secrets
from agentsd.tools.sources import postgres_rows, postgres_tls
from agentsd.tools.sources.opened import Unreachable
from agentsd.tools.sources.postgres_rows import Rows
from agentsd.tools.tool import CallContext

_CONNECT_SECONDS = 10
_QUICK_SECONDS = 0.5
_OPTIONS: dict[str, Any] = {
    "autocommit": True,
    "prepare_threshold": None,
    "client_encoding": "utf8",
    "connect_timeout": _CONNECT_SECONDS,
    "fallback_application_name": "agentsd",
}
_EXACT = "SET LOCAL DateStyle = ISO; SET LOCAL IntervalStyle = iso_8601; SET LOCAL extra_float_digits = 3"
_SUPERUSER = (
    "{secret} names a superuser, for whom even a SELECT can read and write the server's files; connect as a role that "
    "has only the rights it needs, or set `superuser: true` under the Toolset's `postgres`"
)
_VERIFIED = "; the host must prove itself by TLS unless the address has an `sslmode`; see also `sslrootcert`"
_AUTHORS_FAULT = (
    psycopg.ProgrammingError,
    psycopg.DataError,
    psycopg.NotSupportedError,
    psycopg.errors.ReadOnlySqlTransaction,
)


class Database:
    def __init__(self, source: PostgresSource, secrets: Secrets, root: Path) -> None:
        self._source = source
        self._secrets = secrets
        self._root = root
        self._pool: AsyncConnectionPool | None = None
        self._options = _OPTIONS
        self._choosing = asyncio.Lock()
        self._slots = asyncio.Semaphore(source.connections)
        # It warns of each connection that is closed or fails, and the call that met it says why.
        logging.getLogger("psycopg.pool").setLevel(logging.ERROR)

    async def read(self, context: CallContext, sql: str, params: list[Json], limit: int) -> Rows:
        """The transaction is never committed, so a way round its being read-only would still change nothing."""
        async with self._transaction(context, "READ ONLY") as connection:
            return await postgres_rows.run(connection, sql, params, limit, to_the_end=False)

    async def write(self, context: CallContext, sql: str, params: list[Json], limit: int) -> Rows:
        async with self._transaction(context, "") as connection:
            rows = await postgres_rows.run(connection, sql, params, limit, to_the_end=True)
            try:
                await connection.execute("COMMIT")
            except psycopg.Error as error:
                if connection.broken:
                    raise OutcomeUnknown(f"the connection was lost during the commit: {_said(error)}") from None
                raise
            return rows

    async def aclose(self) -> None:
        if self._pool:
            await self._pool.close()

    @asynccontextmanager
    async def _transaction(self, context: CallContext, mode: str) -> AsyncIterator[AsyncConnection]:
        patience = f"SET LOCAL statement_timeout = {round(self._source.statement_timeout * 1000)}"
        async with self._slots:
            pool, connection = await self._connect(context.secret(self._source.secret))
            try:
                if connection.info.parameter_status("is_superuser") == "on" and not self._source.superuser:
                    raise Failure(_SUPERUSER.format(secret=self._source.secret), Fault.INVALID)
                await connection.execute(f"BEGIN {mode}; {patience}; {_EXACT}")
                yield connection
            except psycopg.Error as error:
                if connection.broken:
                    raise Unreachable(f"the connection was lost, and nothing was changed: {_said(error)}") from None
                raise ToolError(_said(error), _fault(error)) from None
            finally:
                await _give_back(pool, connection)

    async def _connect(self, address: str) -> tuple[AsyncConnectionPool, AsyncConnection]:
        try:
            pool = await self._pool_for(address)
            with suppress(PoolTimeout):
                return pool, await pool.getconn(timeout=_QUICK_SECONDS)
            # A pool tries in the background, and never says why it has no connection.
            await (await AsyncConnection.connect(address, **self._options)).close()
            await pool.check()  # after a restart all are dead, and the pool would pause over each
            return pool, await pool.getconn()
        except psycopg.Error as error:
            reason = _said(error) + _VERIFIED * ("sslmode" in self._options)
            raise Unreachable(f"the database that {self._source.secret} names is unreachable: {reason}") from None

    async def _pool_for(self, address: str) -> AsyncConnectionPool:
        """A secret that has changed gets a new pool. Calls under way finish on the old one."""
        async with self._choosing:
            if self._pool is None or self._pool.conninfo != address:
                self._options = _OPTIONS | await asyncio.to_thread(
                    postgres_tls.options, self._parts(address), self._root
                )
                await self.aclose()
                self._pool = AsyncConnectionPool(
                    address,
                    kwargs=self._options,
                    min_size=0,
                    max_size=self._source.connections,
                    timeout=_CONNECT_SECONDS,
                    reconnect_timeout=0,
                    configure=postgres_rows.prepare,
                    check=AsyncConnectionPool.check_connection,
                    open=False,
                )
                await self._pool.open()
            return self._pool

    def _parts(self, address: str) -> dict[str, Any]:
        """Its password is masked from now on. libpq's complaints about it quote parts, so they are not passed on."""
        try:
            parts = conninfo_to_dict(address)
        except (psycopg.Error, UnicodeError):
            parts = {}
        if not parts or any("@" in str(parts.get(name)) for name in ("host", "port", "dbname")):
            form = "postgresql://USER:PASSWORD@HOST/NAME, with any @, / or % in the password percent-encoded"
            raise Failure(f"the secret {self._source.secret} is not of the form {form}", Fault.INVALID)
        if (password := parts.get("password")) and password != parts.get("user"):
            self._secrets.hide(str(password))
        return parts


async def _give_back(pool: AsyncConnectionPool, connection: AsyncConnection) -> None:
    """One that is still sending rows, or that cannot be made as good as new, is closed."""
    clean = False
    try:
        with suppress(psycopg.Error, TimeoutError):
            async with asyncio.timeout(_CONNECT_SECONDS):
                if connection.info.transaction_status == TransactionStatus.ACTIVE:
                    await connection.cancel_safe()
                else:
                    await connection.rollback()
                    await connection.execute("DISCARD ALL")
                    clean = True
    finally:
        if not clean:
            await connection.close()
        await pool.putconn(connection)


def _fault(error: psycopg.Error) -> Fault:
    return Fault.INVALID if isinstance(error, _AUTHORS_FAULT) else Fault.ERROR


def _said(error: psycopg.Error) -> str:
    return str(error).strip()[:2000]
