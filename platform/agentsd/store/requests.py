"""What can be asked of the store. A request is a value, so it runs alike in this process and in another."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar

from msgspec import Struct

from agentsd.contracts.events import Entry
from agentsd.store.projection import Projection

if TYPE_CHECKING:
    from agentsd.store.database import Database, Reader
    from agentsd.store.folder import StateFolder

_Result = TypeVar("_Result")

EVENT_COLUMNS = "seq, time, root, run, agent, type, place, data, payload"
BRIEF_PAYLOAD = "CASE WHEN strlen(payload) > 20000 THEN to_json(left(payload ->> '$', 5000))::VARCHAR ELSE payload END"
"""A large one as the start of its text."""


class Request(Struct, Generic[_Result], frozen=True):
    needs: ClassVar[tuple[Projection, ...]] = ()
    """The projections that must be level with the journal before it runs."""


class Query(Request[_Result], frozen=True):
    """Only reads, beside the writer."""

    slow: ClassVar[bool] = False
    """It may read the whole store, so it runs apart from the queries that runs wait for."""
    reads_events: ClassVar[bool] = True
    """The latest must have been moved to that table first."""
    own_transaction: ClassVar[bool] = False
    """It begins one, so its projections must have been written first."""

    def run(self, db: Reader) -> _Result:
        raise TypeError(f"{type(self).__name__} does not say how it runs")


class Command(Request[_Result], frozen=True):
    """Reads, decides and writes in one transaction, with no other write between."""

    def run(self, db: Database) -> _Result:
        raise TypeError(f"{type(self).__name__} does not say how it runs")


class Exclusive(Request[_Result], frozen=True):
    """Works on the file itself. The holder closes it first, and every other request waits."""

    tells: ClassVar[bool] = False
    """The file's last event tells of what it did, and is announced afterwards."""

    def run(self, folder: StateFolder) -> _Result:
        raise TypeError(f"{type(self).__name__} does not say how it runs")


class Append(Request[None], frozen=True):
    """Adds events. All the appends that have queued up share one commit."""

    entries: list[Entry]
    again: bool = False
    """An earlier attempt failed, and may have taken effect all the same."""


class Listen(Request[None], frozen=True):
    """Says which runs' events this process wants to be sent, beside those that every process is sent."""

    roots: frozenset[str]
    everything: bool


class StepDown(Request[None], frozen=True):
    """Asks the holder to let go of the file, because a server is starting."""


def where(*conditions: tuple[str, Any]) -> tuple[str, list[Any]]:
    """A WHERE clause and its parameters, from the conditions whose value is not None."""
    given = [(sql, value) for sql, value in conditions if value is not None]
    return "WHERE " + " AND ".join(["true", *(sql for sql, _ in given)]), [value for _, value in given]


def among(column: str, numbers: Collection[int]) -> str:
    """A condition for a few rows. With a plain list, DuckDB decompresses all that lies between the first and last."""
    listed = ", ".join(f"{number:d}" for number in numbers)
    return f"{column} = {listed}" if len(numbers) == 1 else f"{column} IN (SELECT unnest([{listed}]::BIGINT[]))"


def sql_list(constants: Iterable[str]) -> str:
    """A list of the program's own constants. Anything from outside goes in as a parameter."""
    return "(" + ", ".join(f"'{constant}'" for constant in constants) + ")"
