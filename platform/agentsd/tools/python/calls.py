"""Calls a user's function with JSON arguments, and turns whatever it raises into a Failure."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from pydantic import ValidationError

from agentsd.contracts.errors import Failure, Fault, OutcomeUnknown
from agentsd.contracts.values import JsonObject, encode
from agentsd.tools.python.modules import Package
from agentsd.tools.python.outcomes import may_have_been_sent
from agentsd.tools.python.signatures import Signature
from agentsd.tools.python.surroundings import current_call, kill
from agentsd.tools.python.threads import Threads
from agentsd.tools.tool import CallContext

_MAX_PROBLEMS = 5


def caller(
    function: Callable[..., Any], signature: Signature, package: Package, threads: Threads
) -> Callable[[JsonObject, CallContext], Awaitable[object]]:
    """The `call` of the function's Tool."""
    # Read as JSON, a date or a tuple is accepted even by a strict model, and the function gets a copy of its own.
    convert = signature.arguments.validator.validate_json
    context_names = signature.context_names
    invoke = function if inspect.iscoroutinefunction(function) else _on_thread(function, package, threads)

    async def call(arguments: JsonObject, context: CallContext) -> object:
        try:
            converted = convert(encode(arguments))
        except ValidationError as error:
            raise Failure(_problems(error), Fault.INVALID) from None
        except (Exception, SystemExit) as error:
            raise Failure(_message(error, package), Fault.INVALID) from error
        for name in context_names:
            converted[name] = context

        processes: list[Any] = []
        outside = current_call.set((context, processes))
        try:
            return await invoke(**converted)
        except (Failure, KeyboardInterrupt, GeneratorExit):
            raise
        except BaseException as error:
            if isinstance(error, asyncio.CancelledError) and (task := asyncio.current_task()) and task.cancelling():
                if processes:
                    kill(processes)
                raise
            raise _failure(error, package) from error
        finally:
            current_call.reset(outside)

    return call


def _on_thread(function: Callable[..., Any], package: Package, threads: Threads) -> Callable[..., Awaitable[object]]:
    def blocking(arguments: dict[str, Any]) -> object:
        # A future cannot carry StopIteration, and asyncio rebuilds a TimeoutError without its traceback.
        try:
            return function(**arguments)
        except Failure:
            raise
        except BaseException as error:
            raise _failure(error, package) from error

    async def invoke(**arguments: Any) -> object:
        result = await threads.run(partial(blocking, arguments))
        # A plain decorator around an async function hands back its coroutine.
        return await result if inspect.isawaitable(result) else result

    return invoke


def _failure(error: BaseException, package: Package) -> Failure:
    message = _message(error, package)
    return OutcomeUnknown(message) if may_have_been_sent(error) else Failure(message)


def _message(error: BaseException, package: Package) -> str:
    place = package.place_of(error)
    return package.describe(error) + (f" ({place[0]}:{place[1]})" if place else "")


def _problems(error: ValidationError) -> str:
    problems = error.errors()[:_MAX_PROBLEMS]
    return "; ".join(f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}" for problem in problems)
