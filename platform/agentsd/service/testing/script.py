"""A test's replies and stubs, as they are used up. Whatever finds none is remembered, so no run can hide it."""

import difflib
from collections.abc import Callable, Iterator, Sequence
from typing import Generic, NoReturn, TypeVar

from agentsd.contracts.errors import Failure, Fault, OutcomeUnknown
from agentsd.contracts.values import Json, JsonObject, encode
from agentsd.manifests.test import Answering, Reply, Stub, Test
from agentsd.service.testing.matching import diff, has_keys

_A = TypeVar("_A", bound=Answering)
_SHOWN = 600


def failure_of(answer: Answering) -> Failure:
    return Failure(answer.error or "", Fault.INVALID if answer.final else Fault.ERROR)


class _Queue(Generic[_A]):
    def __init__(self, answers: Sequence[_A]) -> None:
        self.left = {index: (it, float("inf") if it.times == "any" else it.times) for index, it in enumerate(answers)}

    def take(self, fits: Callable[[_A], bool]) -> _A | None:
        for index, (answer, times) in self.left.items():
            if fits(answer):
                self.left[index] = answer, times - 1
                if times == 1:
                    del self.left[index]
                return answer
        return None

    def unused(self) -> list[int]:
        return [index + 1 for index, (answer, _) in self.left.items() if answer.times != "any"]


class Script:
    def __init__(self, test: Test, *, live: bool) -> None:
        """A real model chooses its own calls, so on a live run a stub may be used again, or not at all."""
        self._test = test
        self._live = live
        self._replies = _Queue(() if live else test.replies)
        self._stubs = _Queue(test.stubs)
        self.tools = frozenset({*test.tools, *(stub.tool for stub in test.stubs)})
        self.unanswered: list[str] = []

    def reply(self, prompts: Sequence[str], instructions: str) -> Reply:
        def fits(reply: Reply) -> bool:
            return reply.prompt in (None, *prompts) and (reply.when is None or any(reply.when in it for it in prompts))

        first = next((reply for reply, _ in self._replies.left.values() if fits(reply)), None)
        if first and first.instructions not in (None, instructions):  # it may be another agent's
            own = self._replies.take(lambda reply: fits(reply) and reply.instructions == instructions)
            return own or self.refuse(f"the instructions have changed:\n{diff(first.instructions, instructions)}")
        return self._replies.take(fits) or self.refuse(self._why_no_reply(prompts))

    def _why_no_reply(self, prompts: Sequence[str]) -> str:
        left = [reply for reply, _ in self._replies.left.values()]
        if recorded := [reply.prompt for reply in left if reply.prompt is not None]:
            [nearest] = difflib.get_close_matches(prompts[0], recorded, n=1, cutoff=0)
            return f"no reply fits a prompt. Against the nearest:\n{diff(nearest, prompts[0])}"
        return f"a model was called, and `replies` has no answer for: {prompts[-1][:_SHOWN]}"

    def result(self, tool: str, arguments: JsonObject) -> Json:
        def fits(stub: Stub) -> bool:
            return stub.tool == tool and has_keys(stub.arguments, arguments)

        stub = self._stubs.take(fits)
        if stub is None and tool in self._test.tools:
            return self._test.tools[tool]
        if stub is None and self._live:
            stub = next(filter(fits, reversed(self._test.stubs)), None)
        if stub is None:
            self._refuse_call(tool, arguments)
        if stub.error is not None:
            raise OutcomeUnknown(stub.error) if stub.unknown else failure_of(stub)
        return stub.result

    def refuse(self, message: str) -> NoReturn:
        self.unanswered.append(message)
        raise Failure(message.partition("\n")[0], Fault.INVALID)

    def leftovers(self) -> Iterator[str]:
        for name, unused in (("replies", self._replies.unused()), ("stubs", self._stubs.unused())):
            if unused and not self._live:
                yield f"of the {name}, these were not used: number {', '.join(map(str, unused))}"

    def _refuse_call(self, tool: str, arguments: JsonObject) -> NoReturn:
        if left := [stub for stub, _ in self._stubs.left.values() if stub.tool == tool]:
            self.refuse(f"no stub fits a call of {tool}. Against the next:\n{diff(left[0].arguments, arguments)}")
        hint = "its stubs are used up" if tool in self.tools else "give it a result under `tools`, or list it in `real`"
        self.refuse(f"{tool} was called with {encode(arguments)[:_SHOWN]}, and has no stand-in; {hint}")
