"""Failures as they travel up through steps and skills."""

from collections.abc import Iterable, Sequence
from typing import TypeVar

from agentsd.contracts.errors import Failure, Fault

_T = TypeVar("_T")
_GRAVITY = (Fault.ERROR, Fault.TIMEOUT, Fault.INVALID, Fault.DENIED, Fault.BUDGET, Fault.UNKNOWN)


class StepFailure(Failure):
    """A failure that knows the positions of the calls that caused it. Another attempt makes only those again."""

    def __init__(self, message: str, fault: Fault, redo: Iterable[str] = ()) -> None:
        super().__init__(message, fault)
        self.redo = tuple(redo)


class Abandoned(Failure):
    """A wait that was given up because another branch failed. That branch's failure is the one to report."""

    def __init__(self) -> None:
        super().__init__("abandoned, because another step failed", Fault.INVALID)


def redo_of(failure: Failure) -> tuple[str, ...]:
    return failure.redo if isinstance(failure, StepFailure) else ()


def within(place: str, failure: Failure) -> Failure:
    """The failure, saying where it happened."""
    if isinstance(failure, Abandoned):
        return failure
    return StepFailure(f"{place}: {failure.message}", failure.fault, redo_of(failure))


def is_transient(failure: Failure) -> bool:
    return failure.fault in (Fault.ERROR, Fault.TIMEOUT)


def is_fatal(failure: Failure) -> bool:
    """Whether it ends the run whatever `on_error` or a model would like."""
    return failure.fault is Fault.BUDGET or isinstance(failure, Abandoned)


def all_succeeded(outcomes: Sequence[_T | Failure]) -> list[_T]:
    """The results of parallel branches. Their failures become one, which is as grave as the gravest."""
    failures = [outcome for outcome in outcomes if isinstance(outcome, Failure)]
    if not failures:
        return list(outcomes)  # type: ignore[arg-type]
    real = [failure for failure in failures if not isinstance(failure, Abandoned)]
    if len(real) <= 1:
        raise (real or failures)[0]
    gravest = max(real, key=lambda failure: _GRAVITY.index(failure.fault))
    redo = (position for failure in real for position in redo_of(failure))
    raise StepFailure(f"{gravest.message} (and {len(real) - 1} more failed)", gravest.fault, redo)
