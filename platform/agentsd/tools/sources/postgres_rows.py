"""Runs one statement: JSON values in as its parameters, and its rows out as JSON, one at a time."""

import asyncio
import json
import math
from decimal import Decimal

from msgspec import Struct
from psycopg import AsyncConnection, adapt, errors, generators, postgres
from psycopg.abc import Buffer, Transformer
from psycopg.adapt import Loader
from psycopg.pq import ExecStatus, Format
from psycopg.pq.abc import PGresult
from psycopg.types.string import TextLoader

from agentsd.contracts.errors import Failure, Fault, InvalidInput
from agentsd.contracts.values import Json, JsonObject, as_text, check_depth

MAX_BYTES = 2**20

_NATIVE = ("bool", "int2", "int4", "int8", "oid")
_COPYING = (ExecStatus.COPY_IN, ExecStatus.COPY_OUT, ExecStatus.COPY_BOTH)
_ROWS_PER_TURN = 1000


class Rows(Struct):
    columns: list[str] = []
    rows: list[JsonObject] = []
    truncated: bool = False
    affected: int = 0


async def prepare(connection: AsyncConnection) -> None:
    """Whatever JSON cannot hold exactly stays the text that PostgreSQL writes. Arrays of it become lists."""
    special: dict[str, type[Loader]] = {"float4": _Float, "float8": _Float, "json": _Document, "jsonb": _Document}
    for known in postgres.types:
        if known.name not in _NATIVE:
            connection.adapters.register_loader(known.oid, special.get(known.name, TextLoader))


async def run(connection: AsyncConnection, sql: str, params: list[Json], limit: int, *, to_the_end: bool) -> Rows:
    """A cursor would hold all the rows or lose the count, so this speaks libpq. Its protocol takes one statement."""
    link = connection.pgconn
    link.send_query_params(_sendable(sql), [None if it is None else _sendable(_literal(it)) for it in params])
    link.set_single_row_mode()
    await connection.wait(generators.send(link))

    found, loaders, room, seen, failed = Rows(), adapt.Transformer(connection), MAX_BYTES, 0, None
    while result := await connection.wait(generators.fetch(link)):
        if result.status in _COPYING:
            raise Failure("COPY cannot be used here; use SELECT or INSERT", Fault.INVALID)
        if result.status == ExecStatus.FATAL_ERROR:
            failed = failed or errors.error_from_result(result)
            continue
        found.columns = found.columns or _names(result)
        if result.status != ExecStatus.SINGLE_TUPLE:
            found.affected = result.command_tuples or 0
        elif not found.truncated:
            cells = [result.get_value(0, index) for index in range(result.nfields)]
            room -= sum(len(name) + len(cell or b"") for name, cell in zip(found.columns, cells, strict=True))
            found.truncated = room < 0 or len(found.rows) == limit
            if not found.truncated:
                values = (_value(loaders, result.ftype(index), cell) for index, cell in enumerate(cells))
                found.rows.append(dict(zip(found.columns, values, strict=True)))
        if found.truncated and not to_the_end:
            break
        if not (seen := seen + 1) % _ROWS_PER_TURN:
            await asyncio.sleep(0)
    if failed:
        raise failed
    return found


def _value(loaders: Transformer, kind: int, cell: bytes | None) -> Json:
    return None if cell is None else loaders.get_loader(kind, Format.TEXT).load(cell)


def _names(result: PGresult) -> list[str]:
    """A join may give two columns one name."""
    names: dict[str, None] = {}
    for index in range(result.nfields):
        name = (result.fname(index) or b"").decode()
        while name in names:
            name = f"{name}_{index + 1}"
        names[name] = None
    return list(names)


def _sendable(text: str) -> bytes:
    if "\0" in text:
        raise Failure("PostgreSQL takes no NUL character in a statement or a parameter", Fault.INVALID)
    return text.encode()


def _literal(value: Json) -> str:
    """A parameter goes as text with no type, and the server reads it as its place in the statement requires."""
    if isinstance(value, list):
        return "{" + ",".join(map(_element, value)) + "}"
    return as_text(value)


def _element(value: Json) -> str:
    if value is None:
        return "NULL"
    if isinstance(value, list):
        return _literal(value)
    return '"' + as_text(value).replace("\\", "\\\\").replace('"', '\\"') + '"'


def _number(text: str) -> float | str:
    number = float(text)
    return number if math.isfinite(number) and Decimal(repr(number)) == Decimal(text) else text


class _Float(Loader):
    def load(self, data: Buffer) -> Json:
        number = float(text := bytes(data).decode())
        return number if math.isfinite(number) else text


class _Document(Loader):
    def load(self, data: Buffer) -> Json:
        text = bytes(data).decode()
        try:
            value = json.loads(text, parse_float=_number)
            check_depth(value)
        except (ValueError, ArithmeticError, RecursionError, InvalidInput):
            return text
        return value
