"""Sends an A2A agent a message, once, and waits for the task that it makes."""

import asyncio
from contextlib import suppress
from uuid import uuid4

import httpx2
from a2a import types
from a2a.client import A2ACardResolver, Client, ClientConfig, ClientFactory
from a2a.utils import errors
from yarl import URL

from agentsd.contracts.errors import Failure, Fault, OutcomeUnknown, ToolError
from agentsd.contracts.values import JsonObject
from agentsd.manifests.sources.a2a import A2aSource
from agentsd.tools.builtin.http_request import Request, origin_of
from agentsd.tools.sources.a2a_values import data_of
from agentsd.tools.sources.bounded import Bounded
from agentsd.tools.sources.opened import Unreachable
from agentsd.tools.tool import CallContext

_State = types.TaskState
_UNFINISHED = (_State.TASK_STATE_SUBMITTED, _State.TASK_STATE_WORKING)
_ANSWERED = {_State.TASK_STATE_COMPLETED: "completed", _State.TASK_STATE_INPUT_REQUIRED: "input_required"}
_REFUSALS = (
    errors.ContentTypeNotSupportedError,
    errors.ExtensionSupportRequiredError,
    errors.InvalidParamsError,
    errors.InvalidRequestError,
    errors.MethodNotFoundError,
    errors.TaskNotFoundError,
    errors.UnsupportedOperationError,
    errors.VersionNotSupportedError,
)
_BINDINGS = ("JSONRPC", "HTTP+JSON")
_TIMEOUT = httpx2.Timeout(None, connect=20)
_FIRST_PAUSE, _LONGEST_PAUSE = 0.05, 2.0
_TIME_TO_CANCEL = 3.0


class RemoteAgent:
    def __init__(self, source: A2aSource) -> None:
        self._source = source
        self._tls = httpx2.create_ssl_context()

    async def send(self, call: CallContext, /, message: str, context: str = "", task: str = "") -> JsonObject:
        source, headers = self._source, {**call.trace, "accept-encoding": "identity"}
        if source.secret:
            secret = call.secret(source.secret)
            headers |= {source.header: secret} if source.header else {"authorization": f"Bearer {secret}"}
        Request.build("GET", source.url, {}, headers, None)  # refuses a secret that no header can hold, unshown
        said = types.Message(
            message_id=str(uuid4()),  # with the last attempt's, a retry would only be shown the task that failed
            role=types.Role.ROLE_USER,
            parts=[types.Part(text=message)],
            context_id=context,
            task_id=task,
        )
        async with httpx2.AsyncClient(
            headers=headers, timeout=_TIMEOUT, verify=self._tls, trust_env=False, event_hooks={"response": [_bound]}
        ) as http:
            client = await self._connect(http)
            sending = asyncio.create_task(self._send_once(client, said))
            try:
                answer = await asyncio.shield(sending)
                if answer.HasField("message"):
                    return _reply("completed", list(answer.message.parts), answer.message.context_id, "")
                return _outcome(await _settled(client, answer.task))
            except asyncio.CancelledError:
                await _call_off(client, sending)
                raise

    async def _connect(self, http: httpx2.AsyncClient) -> Client:
        """No redirect is followed, and of the card's addresses only those at the Toolset's own origin are kept."""
        url = self._source.url
        try:
            card = await A2ACardResolver(http, url).get_agent_card()
        except Exception as error:
            raise Unreachable(f"the card of the agent at {url} cannot be read: {error}") from None
        named = [it.url for it in card.supported_interfaces]
        usable = [it for it in card.supported_interfaces if it.protocol_binding in _BINDINGS and _is_at(url, it.url)]
        if not usable:
            problem = f"the card at {url} offers neither JSON-RPC nor HTTP+JSON at that origin, so nothing was sent"
            raise Failure(f"{problem}; it names: {', '.join(dict.fromkeys(named))}", Fault.DENIED)
        del card.supported_interfaces[:]
        card.supported_interfaces.extend(usable)
        config = ClientConfig(
            streaming=False, polling=True, httpx_client=http, supported_protocol_bindings=[*_BINDINGS]
        )
        return ClientFactory(config).create(card)

    async def _send_once(self, client: Client, message: types.Message) -> types.StreamResponse:
        try:
            answers = [it async for it in client.send_message(types.SendMessageRequest(message=message))]
        except _REFUSALS as error:
            raise ToolError(f"the agent refused the message: {error}") from None
        except Exception as error:
            cause = error.__cause__
            if isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout):
                raise Unreachable(f"cannot reach {self._source.url}: {cause}") from None
            if isinstance(cause, httpx2.HTTPStatusError) and cause.response.is_client_error:
                raise ToolError(f"the agent refused the message with status {cause.response.status_code}") from None
            raise OutcomeUnknown(f"the message was sent to {self._source.url}, and no answer came: {error}") from None
        return answers[0]


async def _settled(client: Client, task: types.Task) -> types.Task:
    """Asking is harmless, so it goes on through the agent's restart, until the call's timeout."""
    pause = _FIRST_PAUSE
    while task.status.state in _UNFINISHED:
        await asyncio.sleep(pause)
        pause = min(pause * 1.5, _LONGEST_PAUSE)
        try:
            task = await client.get_task(types.GetTaskRequest(id=task.id, history_length=0))
        except Exception as error:
            cause = error.__cause__
            busy = isinstance(cause, httpx2.HTTPStatusError) and cause.response.status_code in (429, 502, 503, 504)
            if not (busy or isinstance(cause, httpx2.TransportError)):
                raise OutcomeUnknown(f"the agent began the task {task.id}, and will not tell of it: {error}") from None
    return task


async def _call_off(client: Client, sending: asyncio.Task[types.StreamResponse]) -> None:
    """Only the answer to the message names the task. The call has ended whether or not the agent obliges."""
    with suppress(Exception):
        async with asyncio.timeout(_TIME_TO_CANCEL):
            if task_id := (await sending).task.id:
                await client.cancel_task(types.CancelTaskRequest(id=task_id))


def _outcome(task: types.Task) -> JsonObject:
    state, remarks = task.status.state, list(task.status.message.parts)
    if state not in _ANSWERED:
        how = _State.Name(state).removeprefix("TASK_STATE_").lower()
        # It may have done a part of the work, so this is not the kind of failure that `retry` repeats.
        raise Failure(
            f"the agent's task {task.id} ended as {how}: {_text(remarks) or 'no reason given'}", Fault.INVALID
        )
    made = [part for artifact in task.artifacts for part in artifact.parts]
    done = state == _State.TASK_STATE_COMPLETED
    reply = _reply(_ANSWERED[state], (made or remarks) if done else remarks, task.context_id, task.id)
    if done and made:  # the parts of one artifact are pieces of one text
        reply["text"] = "\n\n".join(filter(None, (_text(list(it.parts)) for it in task.artifacts)))
    return reply


def _reply(state: str, parts: list[types.Part], context: str, task: str) -> JsonObject:
    files = [part for part in parts if part.WhichOneof("content") in ("url", "raw")]
    return {
        "state": state,
        "text": _text(parts),
        "data": [data_of(part) for part in parts if part.HasField("data")],
        "files": [{"name": it.filename, "media_type": it.media_type, "url": it.url or None} for it in files],
        "context": context,
        "task": task,
    }


def _text(parts: list[types.Part]) -> str:
    return "".join(part.text for part in parts)


def _is_at(own: str, address: str) -> bool:
    try:
        return origin_of(URL(address)) == origin_of(URL(own))
    except ValueError:
        return False


async def _bound(response: httpx2.Response) -> None:
    response.stream = Bounded(response.stream)
