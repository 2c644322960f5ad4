"""Failures as they travel up through steps and skills."""

from collections.abc import Iterable, Sequence
from typing import TypeVar

from agentsd.contracts.errors import Failure, Fault

_T = TypeVar("_T")
_GRAVITY = (Fault.ABANDONED, Fault.ERROR, Fault.TIMEOUT, Fault.INVALID, Fault.DENIED, Fault.BUDGET, Fault.UNKNOWN)


class StepFailure(Failure):
    """A failure that knows the positions of the calls that caused it. Another attempt makes only those again."""

    def __init__(self, message: str, fault: Fault, redo: Iterable[str] = ()) -> None:
        super().__init__(message, fault)
        self.redo = tuple(redo)


def redo_of(failure: Failure) -> tuple[str, ...]:
    return failure.redo if isinstance(failure, StepFailure) else ()


def within(place: str, failure: Failure) -> Failure:
    """The failure, saying where it happened."""
    return StepFailure(f"{place}: {failure.message}", failure.fault, redo_of(failure))


def is_transient(failure: Failure) -> bool:
    return failure.fault in (Fault.ERROR, Fault.TIMEOUT)


def is_fatal(failure: Failure) -> bool:
    """Whether it ends the run whatever `on_error` or a model would like."""
    return failure.fault in (Fault.BUDGET, Fault.ABANDONED)


def all_succeeded(outcomes: Sequence[_T | Failure]) -> list[_T]:
    """The results of parallel branches. Their failures become one, which is as grave as the gravest."""
    failures = [outcome for outcome in outcomes if isinstance(outcome, Failure)]
    if not failures:
        return list(outcomes)  # type: ignore[arg-type]
    gravest = max(failures, key=lambda failure: _GRAVITY.index(failure.fault))
    others = sum(failure is not gravest and failure.fault is not Fault.ABANDONED for failure in failures)
    redo = (position for failure in failures for position in redo_of(failure))
    raise StepFailure(gravest.message + f" (and {others} more failed)" * bool(others), gravest.fault, redo)
