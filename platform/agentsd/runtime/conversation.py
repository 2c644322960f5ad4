"""Talking to a model: one question, or the agent loop."""

from collections.abc import Awaitable, Sequence
from contextlib import suppress
from functools import partial

from agentsd.contracts import events
from agentsd.contracts.errors import Failure, Fault, InvalidInput, unknown
from agentsd.contracts.runs import Attachment, Said
from agentsd.contracts.values import Json, JsonObject, as_text, parse
from agentsd.runtime.answers import AnswerFormat
from agentsd.runtime.attachments import with_attachments
from agentsd.runtime.calls import SKIPPED, Calls, Frame
from agentsd.runtime.effects import Failed, ModelCall
from agentsd.runtime.failures import StepFailure, all_succeeded, is_fatal
from agentsd.runtime.offers import SEARCH, Offers

MAX_RESULT_CHARACTERS = 100_000

_UNUSABLE = {
    "length": "the model's reply was cut off at its token limit; raise `max_tokens` under `params`",
    "content_filter": "the model refused to answer",
}


class Conversation:
    """It starts from one prompt. Given a `thread` and its `user`, it sees the earlier turns and adds its own.

    Given its run's `history`, it sees that instead.
    """

    def __init__(
        self,
        calls: Calls,
        frame: Frame,
        *,
        model: str | None,
        params: JsonObject,
        instructions: str,
        prompt: str,
        attachments: Sequence[Attachment],
        answer_format: AnswerFormat | None = None,
        thread: JsonObject | None = None,
        history: Sequence[Said] = (),
    ) -> None:
        if not prompt.strip():
            raise Failure("the prompt is blank", Fault.INVALID)
        self._calls = calls
        self._frame = frame
        self._model = model
        self._params = params
        self._format = answer_format
        self._system = f"{instructions}\n\n{answer_format.instruction}".strip() if answer_format else instructions
        self._thread = thread
        self._messages: list[JsonObject] = [{"role": "user", "content": with_attachments(prompt, attachments)}]
        self._prompt = prompt
        seen = [*attachments, *(attachment for said in history for attachment in said.attachments)]
        self._has_images = any(attachment.media_type.startswith("image/") for attachment in seen)
        self._continues = thread is not None or bool(history)
        self._saved = 0

    async def ask(self, position: str) -> Json:
        message = await self._reply(position, self._messages, [], structured=True)
        return await self._answer(position, message)

    async def loop(self, prefix: str, agent: str, patterns: Sequence[str] | None, max_steps: int) -> Json:
        granted = await self._calls.effects.tools(f"{prefix}tools", patterns)
        if patterns is None and (internal := self._calls.program.internal):
            granted = [tool for tool in granted if tool not in internal]
        offers = Offers(self._calls.program.menu(agent, tuple(granted)), self._prompt)
        for turn in range(1, max_steps + 1):
            position = f"{prefix}turn{turn}"
            # A schema would keep many models from calling tools, so with tools it is only described.
            message = await self._reply(position, self._messages, offers.current(), structured=not granted)
            requests = message.get("tool_calls")
            if not requests:
                answer = await self._answer(position, message)
                self._add(position, [message])
                return answer
            if turn == max_steps:
                break  # the model would never see these results
            if offers.menu.is_long:
                offers.add([tool for request in requests for tool in _sought(request["function"], offers)])
            branches = [
                partial(self._result, f"{position}.{index}", request, offers)
                for index, request in enumerate(requests, 1)
            ]
            if len(branches) == 1:
                results = [await branches[0]()]
            else:
                results = all_succeeded(await self._calls.effects.together(branches))
            self._add(position, [message, *results])
        raise Failure(f"the model had no answer after {max_steps} calls, which is its `max_steps`", Fault.INVALID)

    def _add(self, position: str, messages: list[JsonObject]) -> None:
        """Only whole turns join a thread, so every call in it has its result."""
        self._messages += messages
        if self._thread is not None:
            said, self._saved = self._messages[self._saved :], len(self._messages)
            self._calls.effects.note(events.THREAD_SAID, position, self._thread, said)

    async def _reply(
        self, position: str, messages: list[JsonObject], tools: list[JsonObject], *, structured: bool
    ) -> JsonObject:
        call = ModelCall(
            model=self._model,
            params=self._params,
            system=self._system,
            messages=messages,
            prompt=self._prompt
            if len(messages) == 1
            else messages[-1]["content"]
            if messages[-1]["role"] == "user"
            else None,
            opening=self._prompt,
            has_images=self._has_images,
            tools=tools,
            schema=self._format.requested if self._format and structured else None,
            on_thread=self._continues,
            deadline=self._frame.deadline,
        )
        reply = await self._calls.effects.call_model(self._calls.key(position), call)
        if isinstance(reply, Failed):
            raise StepFailure(reply.message, reply.fault, [position])
        if reply.finish_reason in _UNUSABLE:
            raise StepFailure(_UNUSABLE[reply.finish_reason], Fault.ERROR, [position])
        return reply.message

    async def _answer(self, position: str, message: JsonObject) -> Json:
        text = message.get("content") or ""
        if not text.strip():
            raise StepFailure("the model's reply was empty", Fault.ERROR, [position])
        if not self._format:
            return text
        try:
            return self._format.read(text)
        except InvalidInput as problem:
            complaint = {"role": "user", "content": f"That answer does not fit the schema: {problem}. Answer again."}
        repair = f"{position}~repair"
        exchange = [self._messages[0], {"role": "assistant", "content": text}, complaint]
        second = await self._reply(repair, exchange, [], structured=True)
        try:
            return self._format.read(second.get("content") or "")
        except InvalidInput as problem:
            complaint_again = f"the model's answer does not fit the schema, even after a correction: {problem}"
            raise StepFailure(complaint_again, Fault.ERROR, [position, repair]) from None

    async def _result(self, position: str, request: JsonObject, offers: Offers) -> JsonObject:
        settled = self._calls.settled
        if position not in settled:
            settled[position] = _bounded(await self._outcome(position, request["function"], offers))
        return {"role": "tool", "tool_call_id": request["id"], "content": settled[position]}

    async def _outcome(self, position: str, function: JsonObject, offers: Offers) -> str:
        name, menu = function["name"], offers.menu
        try:
            arguments = _arguments(function)
        except InvalidInput as problem:
            return f"Error: {problem}"
        tool = menu.by_name.get(name) or (name if "." in name else name.replace("_", ".", 1))
        if tool == SEARCH:
            found = _sought(function, offers)
            self._calls.effects.note(events.TOOLS_SEARCHED, position, {"found": found}, arguments)
            listed = "".join(f"\n{menu.names[it]}: {menu.catalog[it].description}" for it in found)
            return f"You can now call:{listed}" if found else "No tool fits those words. Try others."
        if tool not in menu.catalog:
            return f"Error: {unknown('tool', name, menu.by_name)}"
        offered = tool in menu.names
        try:
            result = await self._call(
                position, tool, menu.fixed(tool) | arguments if offered else arguments, offered=offered
            )
        except Failure as failure:
            # Told of an unknown outcome, a model would simply make the call again.
            if is_fatal(failure) or failure.fault is Fault.UNKNOWN:
                raise
            return f"Error: {failure.message}"
        return (
            "This call was interrupted. A person dealt with it: do not repeat it."
            if result is SKIPPED
            else as_text(result)
        )

    def _call(self, position: str, tool: str, arguments: JsonObject, *, offered: bool) -> Awaitable[Json]:
        calls, spec = self._calls, self._calls.program.catalog[tool]
        if offered and spec.cache:
            work = partial(calls.cached_tool, position, tool, arguments, self._frame, spec.cache)
        else:
            work = partial(calls.tool, position, tool, arguments, self._frame, offered)
        return calls.retrying(position, spec.retry, self._frame.deadline, work) if spec.retry else work()


def _arguments(function: JsonObject) -> JsonObject:
    try:
        arguments = parse(function["arguments"].strip() or "{}")
    except InvalidInput as problem:
        raise InvalidInput(f"the arguments are {problem}") from None
    if not isinstance(arguments, dict):
        raise InvalidInput("the arguments must be a JSON object")
    return arguments


def _sought(function: JsonObject, offers: Offers) -> list[str]:
    """The tools that a call finds, if it is a search for tools."""
    with suppress(InvalidInput):
        if offers.menu.by_name.get(function["name"]) == SEARCH:
            return offers.find(as_text(_arguments(function).get("query", "")))
    return []


def _bounded(text: str) -> str:
    if len(text) <= MAX_RESULT_CHARACTERS:
        return text
    return f"{text[:MAX_RESULT_CHARACTERS]}\n[cut: {len(text) - MAX_RESULT_CHARACTERS:,} more characters]"
