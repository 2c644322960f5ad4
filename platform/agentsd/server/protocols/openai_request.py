"""Reads a request for a chat completion as a run's task."""

import re
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from agentsd.contracts.errors import InvalidInput
from agentsd.contracts.runs import Attachment, Said, Task
from agentsd.contracts.values import Json, JsonObject
from agentsd.service.attachments import gather_attachments

_DATA_URL = re.compile(r"data:(image/[a-z]+|application/pdf);base64,")
_OWN_TOOLS = "an agent calls only the tools that its manifest grants"
_HARMLESS: dict[str, tuple[Json, str]] = {
    "tools": ([], _OWN_TOOLS),
    "functions": ([], _OWN_TOOLS),
    "web_search_options": (None, _OWN_TOOLS),
    "n": (1, "a run has one answer"),
    "response_format": ({"type": "text"}, "an agent answers in text; a skill's `schema` gives JSON"),
    "logprobs": (False, "a run does not keep them"),
    "modalities": (["text"], "an agent answers in text"),
    "audio": (None, "an agent answers in text"),
}
"""The parameters that cannot be honoured: the value with which each asks for nothing, and the reason."""


class _Text(Struct, tag="text"):
    text: str


class _Refusal(Struct, tag="refusal"):
    refusal: str


class _Url(Struct):
    url: str


class _Image(Struct, tag="image_url"):
    image_url: _Url


class _FileData(Struct):
    file_data: str = ""
    filename: str = "file"


class _File(Struct, tag="file"):
    file: _FileData


class _Message(Struct):
    role: Literal["system", "developer", "user", "assistant", "tool", "function"]
    content: str | list[_Text | _Refusal | _Image | _File] | None = None


class _StreamOptions(Struct):
    include_usage: bool | None = None


class ChatRequest(Struct):
    model: str
    messages: Annotated[list[_Message], Meta(min_length=1, max_length=10_000)]
    stream: bool | None = None
    stream_options: _StreamOptions | None = None
    user: str | None = None
    safety_identifier: str | None = None

    @classmethod
    def read(cls, body: JsonObject) -> "ChatRequest":
        try:
            request = msgspec.convert(body, cls)
        except msgspec.ValidationError as error:
            raise InvalidInput(f"this is not a request for a chat completion: {error}") from None
        for name, (harmless, reason) in _HARMLESS.items():
            if body.get(name) not in (None, harmless):
                raise InvalidInput(f"`{name}` is not supported: {reason}")
        return request

    async def task(self) -> Task:
        everything = list(map(_said, self.messages))
        spoken = [said for said in everything if said.role != "system"]
        if not spoken or (last := spoken[-1]).role != "user" or not last.text.strip():
            raise InvalidInput("the last of the `messages` must be the user's, and not be blank")
        await gather_attachments([attachment for said in spoken for attachment in said.attachments])
        history = tuple(said for said in everything if said is not last and said.text.strip())
        return Task(message=last.text, attachments=last.attachments, history=history)


def _said(message: _Message) -> Said:
    if message.role == "tool" or message.role == "function":
        raise InvalidInput(f"a message of the role `{message.role}` is not supported: {_OWN_TOOLS}")
    parts = message.content if isinstance(message.content, list) else [_Text(message.content or "")]
    text = "\n\n".join(part.text for part in parts if isinstance(part, _Text))
    attachments = tuple(_attachment(part) for part in parts if isinstance(part, _Image | _File))
    if attachments and message.role != "user":
        raise InvalidInput("only a user's message can hold images and files")
    if attachments and not text.strip():
        text = "(See the attachment.)"
    return Said("system" if message.role == "developer" else message.role, text, attachments)


def _attachment(part: _Image | _File) -> Attachment:
    name, url = ("image", part.image_url.url) if isinstance(part, _Image) else (part.file.filename, part.file.file_data)
    if not (found := _DATA_URL.match(url)):
        raise InvalidInput("send an image or a PDF as a data URL, such as data:image/png;base64,…; no URL is fetched")
    return Attachment(name, found[1], url[found.end() :])
