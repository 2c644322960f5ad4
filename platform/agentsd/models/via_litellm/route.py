"""One attempt at a call through litellm, and what its errors mean."""

import base64
import io
import re
import wave
from collections.abc import AsyncGenerator, Mapping
from typing import Any

import httpx
import litellm

from agentsd.contracts.errors import Failure
from agentsd.contracts.secrets import SecretSource
from agentsd.contracts.values import Json, JsonObject, plain
from agentsd.manifests.model import Model
from agentsd.models.routes import Task, Transient, Unfit, classified, status_failure
from agentsd.models.via_litellm.addresses import Addresses, provider_of
from agentsd.models.via_litellm.patches import Unrecorded, adjust_litellm, with_stated_usage

_FUNCTIONS: Mapping[Task, str] = {
    "embedding": "aembedding",
    "speech": "aspeech",
    "transcription": "atranscription",
    "image": "aimage_generation",
}


class LitellmRoute:
    def __init__(self, secrets: SecretSource) -> None:
        self._addresses = Addresses(secrets)
        adjust_litellm()

    async def send(self, model: Model, body: JsonObject, trace: Mapping[str, str]) -> AsyncGenerator[Json, None]:
        try:
            # litellm edits the messages that it is given, so it gets a copy.
            call = plain(body) | self._addresses.routing(model, trace)
            answer = await litellm.acompletion(**call, litellm_logging_obj=Unrecorded(call))
            if not body.get("stream"):
                yield answer.model_dump(warnings=False)
                return
            try:
                async for chunk in answer:
                    yield with_stated_usage(chunk.model_dump(warnings=False), answer.chunks)
                # For some providers litellm ends a stream that was cut short with a "stop" of its own.
                if not (answer.received_finish_reason or answer.intermittent_finish_reason):
                    raise Transient("the answer ended before the model had finished")
            finally:
                await answer.aclose()
        except Failure:
            raise
        except Exception as error:
            raise _failure(error) from None

    async def perform(self, model: Model, task: Task, body: JsonObject, trace: Mapping[str, str]) -> Json:
        try:
            routing = self._addresses.routing(model, trace, task)
            if (provider_of(model.model), task) == ("gemini", "speech"):
                return await _gemini_speech(body, routing)
            answer = await getattr(litellm, _FUNCTIONS[task])(**body | routing)
            return answer.content if task == "speech" else answer.model_dump(warnings=False)
        except Failure:
            raise
        except Exception as error:
            raise _failure(error) from None

    async def aclose(self) -> None:
        await self._addresses.aclose()


async def _gemini_speech(body: JsonObject, routing: dict[str, Any]) -> bytes:
    """litellm's own function drops the address and the client, so the key could go where no manifest sent it."""
    if body["response_format"] != "wav" or "speed" in body:
        raise Unfit("Gemini speaks only as wav, and takes no speed")
    answer = await litellm.acompletion(
        messages=[{"role": "user", "content": body["input"]}],
        modalities=["audio"],
        audio={"voice": body["voice"], "format": "pcm16"},
        **routing,
    )
    audio = getattr(answer.choices[0].message, "audio", None)
    samples = base64.b64decode(audio.data) if audio else b""
    if not samples or samples.startswith(b"RIFF"):
        return samples
    with wave.open(file := io.BytesIO(), "wb") as sound:
        sound.setparams((1, 2, 24_000, 0, "NONE", ""))
        sound.writeframes(samples)
    return file.getvalue()


def _failure(error: Exception) -> Failure:
    """litellm's own status is a guess from the error's text, so the server's is preferred where there is one."""
    cause: BaseException | None = error
    seen = set()
    while cause and id(cause) not in seen:
        if isinstance(cause, Failure):
            return cause
        if isinstance(cause, httpx.HTTPStatusError):
            return status_failure(cause.response.status_code, _detail(error), cause.response.headers)
        seen.add(id(cause))
        cause = cause.__cause__ or cause.__context__

    return classified(getattr(error, "status_code", 400), _detail(error))


def _detail(error: Exception) -> str:
    return re.sub(r"litellm\.\w+: ", "", str(error).partition("Traceback (most recent call last)")[0]).strip()
