"""A2A's methods. A task is a run and a context is a thread, so nothing is kept here."""

import asyncio
from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing, contextmanager
from functools import partial
from hashlib import sha256
from typing import Any, NoReturn
from uuid import uuid4

import msgspec
from a2a import types
from a2a.server.context import ServerCallContext
from a2a.server.events import Event
from a2a.server.request_handlers.request_handler import RequestHandler
from a2a.utils import errors
from a2a.utils.proto_utils import validate_proto_required_fields
from starlette.requests import Request

from agentsd.contracts.errors import AgentsdError, Conflict, InvalidInput, NotFound
from agentsd.contracts.runs import ENDED, Origin, Run, Task
from agentsd.contracts.values import encode
from agentsd.server.authorizing import authorize
from agentsd.server.http import refusal_of
from agentsd.server.protocols.a2a_tasks import Content, ids_of, output_of, status_of, task_of
from agentsd.server.protocols.following import Speech, follow, open_waits, settled
from agentsd.server.protocols.offers import check_offered
from agentsd.service.attachments import gather_attachments
from agentsd.service.platform import Platform
from agentsd.service.repeats import Repeats
from agentsd.service.waits import Choice

_CHECKED_IN_PLACE = 4 << 10


class _Decision(msgspec.Struct, forbid_unknown_fields=True):
    decision: Choice
    text: str | None = None
    call: str | None = None


class Handler(RequestHandler):
    """For one request to one agent."""

    def __init__(self, platform: Platform, request: Request) -> None:
        self._platform = platform
        self._request = request
        self._repeats = platform.core.shared(Repeats)
        self._agent: str = request.path_params["agent"]
        self.refusal: AgentsdError | None = None
        """What A2A has no code for, and leaves to HTTP: a missing scope, or too much to do."""

    async def on_message_send(self, params: types.SendMessageRequest, context: ServerCallContext) -> types.Task:
        with self._translating():
            run, _ = await self._take(params, stream=params.configuration.return_immediately)
            return task_of(run if params.configuration.return_immediately else await settled(self._platform, run.id))

    async def on_message_send_stream(
        self, params: types.SendMessageRequest, context: ServerCallContext
    ) -> AsyncGenerator[Event]:
        with self._translating():
            async with aclosing(self._updates(*await self._take(params, stream=True))) as updates:
                async for update in updates:
                    yield update

    async def on_subscribe_to_task(
        self, params: types.SubscribeToTaskRequest, context: ServerCallContext
    ) -> AsyncGenerator[Event]:
        with self._translating():
            run = await self._find("runs.events", params.id)
            if run.status in ENDED:
                raise errors.UnsupportedOperationError(f"the task {run.id} has ended; get it instead")
            async with aclosing(self._updates(run, 0)) as updates:
                async for update in updates:
                    yield update

    async def on_get_task(self, params: types.GetTaskRequest, context: ServerCallContext) -> types.Task:
        with self._translating():
            return task_of(await self._find("runs.get", params.id))

    async def on_cancel_task(self, params: types.CancelTaskRequest, context: ServerCallContext) -> types.Task:
        with self._translating(errors.TaskNotCancelableError):
            return task_of(await self._platform.runs.cancel((await self._find("runs.cancel", params.id)).id))

    async def on_list_tasks(self, params: Any, context: ServerCallContext) -> NoReturn:
        raise errors.UnsupportedOperationError("tasks are runs; list them with GET /api/v1/runs")

    async def on_get_extended_agent_card(self, params: Any, context: ServerCallContext) -> NoReturn:
        raise errors.UnsupportedOperationError("there is no extended card")

    async def _no_pushing(self, params: Any, context: ServerCallContext) -> NoReturn:
        raise errors.PushNotificationNotSupportedError

    on_create_task_push_notification_config = on_get_task_push_notification_config = _no_pushing
    on_list_task_push_notification_configs = on_delete_task_push_notification_config = _no_pushing

    async def _take(self, params: types.SendMessageRequest, *, stream: bool) -> tuple[Run, int]:
        """The run that a message starts or answers, and the last event before that. It takes effect only once."""
        if params.ByteSize() > _CHECKED_IN_PLACE:
            await asyncio.to_thread(validate_proto_required_fields, params)
        else:
            validate_proto_required_fields(params)
        if params.configuration.HasField("task_push_notification_config"):
            raise errors.PushNotificationNotSupportedError
        message = params.message
        # All of it counts, since some clients give every message the same id.
        key = f"a2a {self._agent} {sha256(message.SerializeToString(deterministic=True)).hexdigest()}"
        work = partial(self._answer, message) if message.task_id else partial(self._start, message, stream)
        taken: tuple[Run, int] = (await self._repeats.once(key, None, work))[0]
        return taken

    async def _answer(self, message: types.Message) -> tuple[Run, int]:
        run = await self._find("waits.decide", message.task_id)
        if message.context_id not in ("", ids_of(run)["context_id"]):
            raise InvalidInput(f"the task {run.id} is of another context")
        after = await self._platform.runs.cursor(run.id)
        if self._repeats.earlier_run():
            return run, after
        it = _decision(run, Content.of(message))
        return await self._platform.waits.decide(run.id, it.decision, text=it.text, call=it.call, wait=False), after

    async def _start(self, message: types.Message, stream: bool) -> tuple[Run, int]:
        content = Content.of(message)
        await authorize(self._platform, self._request, "runs.create")
        await check_offered(self._platform, self._agent, content.skill)
        text, inputs = "\n\n".join(filter(None, [content.text, *map(encode, content.data)])), None
        if content.skill:
            text, inputs = content.text, content.data[0] if content.data else {}
            if len(content.data) > 1 or not isinstance(inputs, dict):
                raise InvalidInput("a skill's inputs are one data part, which holds an object")
        attached, thread = await gather_attachments(content.attachments), message.context_id or str(uuid4())
        task = Task(message=text or None, inputs=inputs, attachments=attached, opens_thread=not message.context_id)
        live = await self._platform.core.applied()
        origin = Origin(agent=self._agent, revision=live.number, skill=content.skill, thread=thread, stream=stream)
        return await self._platform.runs.queue(live, origin, task), 0

    async def _find(self, method: str, task_id: str) -> Run:
        try:
            await authorize(self._platform, self._request, method, task_id)
            if (run := await self._platform.runs.get(task_id)).agent == self._agent and run.id == run.root:
                return run
        except NotFound:
            pass
        raise errors.TaskNotFoundError(f"the agent '{self._agent}' has no task '{task_id}'")

    async def _updates(self, run: Run, after: int) -> AsyncGenerator[Event]:
        """The agent's words grow the artifact. At the end the output replaces them, if it is anything else."""
        yield task_of(run)
        speech, ids, begun = Speech(run.id), ids_of(run), False
        if run.status == "queued":
            working = types.TaskStatus(state=types.TaskState.TASK_STATE_WORKING)
            yield types.TaskStatusUpdateEvent(status=working, **ids)
        async with aclosing(follow(self._platform, run.id, after)) as items:
            while not isinstance(item := await anext(items), Run):
                if text := speech.hear(item):
                    yield types.TaskArtifactUpdateEvent(artifact=output_of(text), append=begun, **ids)
                    begun = True
        if item.status == "succeeded":
            said = speech.turns == 1
            artifact = output_of("" if said else item.output)
            yield types.TaskArtifactUpdateEvent(artifact=artifact, append=said, last_chunk=True, **ids)
        yield types.TaskStatusUpdateEvent(status=status_of(item), **ids)

    @contextmanager
    def _translating(self, conflict: type[errors.A2AError] = errors.UnsupportedOperationError) -> Iterator[None]:
        try:
            yield
        except (InvalidInput, NotFound) as error:
            raise errors.InvalidParamsError(str(error)) from None
        except Conflict as error:
            raise conflict(str(error)) from None
        except AgentsdError as error:
            self.refusal = error
            raise errors.InvalidRequestError(refusal_of(error)[1].error.message) from None


def _decision(run: Run, content: Content) -> _Decision:
    """Only the very word approves a call: "yes, but…" must not."""
    if not (waits := open_waits(run)):
        raise Conflict(f"the task {run.id} needs no input; to say more, send a message with only its contextId")
    if not content.data and all(wait.kind == "question" for wait in waits):
        return _Decision("answer", content.text)
    try:
        return msgspec.convert(
            content.data[0] if content.data else {"decision": content.text.strip().lower()}, _Decision
        )
    except msgspec.ValidationError:
        raise InvalidInput("answer with one word (approve, reject, retry or skip), or {decision, text, call}") from None
