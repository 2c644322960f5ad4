"""The calls that take or give sound and pictures: what is sent, what comes back, and how much work each is."""

import io
from typing import ClassVar, Protocol, TypeVar

import msgspec
from msgspec import Struct

from agentsd.contracts.values import Json, JsonObject
from agentsd.manifests.model import Model
from agentsd.models.costs import Count, Work
from agentsd.models.estimate import text_tokens
from agentsd.models.routes import Task, Unfit

_T = TypeVar("_T")
_T_co = TypeVar("_T_co", covariant=True)

# These guesses are on the high side, since budgets reserve by them.
_AUDIO_TOKENS_PER_SECOND = 32
_WORD_TOKENS_PER_SECOND = 8
_CHARACTERS_PER_SECOND = 10
_BYTES_PER_SECOND = 2000
_TOKENS_PER_IMAGE = 8000

_SPEECH_DEFAULTS = {
    "gemini": {"voice": "Kore", "response_format": "wav"},
    "groq": {"voice": "troy", "response_format": "wav"},
}
_LINKING = ("openai", "recraft", "together_ai", "xai")
_IMAGE_SIGNATURES = {b"\xff\xd8\xff": "jpg", b"RIFF": "webp", b"GIF8": "gif"}


class Media(Struct, frozen=True):
    suffix: str
    content: bytes


class Job(Protocol[_T_co]):
    task: ClassVar[Task]

    def body(self, model: Model) -> JsonObject:
        """The request, in the shape of OpenAI's API."""

    def expected(self) -> Work: ...

    def read(self, answer: Json, body: JsonObject) -> tuple[_T_co, Work]:
        """This may block. An answer that is of no use has been paid for, so it is `Unfit` and not asked for again."""


class _Counts(Struct):
    input_tokens: Count = None
    output_tokens: Count = None
    seconds: float | None = None

    def work(self, guessed: Work) -> Work:
        if not (self.input_tokens or self.output_tokens):
            return guessed
        return Work(guessed.units, self.input_tokens or 0, self.output_tokens or 0, counted=True)


class Speech(Struct, frozen=True):
    task: ClassVar[Task] = "speech"
    text: str
    options: JsonObject

    def body(self, model: Model) -> JsonObject:
        usual = _SPEECH_DEFAULTS.get(model.provider, {"voice": "alloy", "response_format": "mp3"})
        return model.parameters(usual, self.options) | {"input": self.text}

    def expected(self) -> Work:
        return self._work(len(self.text) / _CHARACTERS_PER_SECOND)

    def read(self, answer: Json, body: JsonObject) -> tuple[Media, Work]:
        if not answer:
            raise Unfit("the answer holds no sound")
        seconds = _duration(answer)
        return Media(body.get("response_format", "mp3"), answer), self._work(seconds) if seconds else self.expected()

    def _work(self, seconds: float) -> Work:
        return Work(len(self.text), text_tokens(self.text), round(seconds * _AUDIO_TOKENS_PER_SECOND))


class _Transcript(Struct):
    text: str
    duration: float | None = None
    usage: _Counts | None = None


class Transcription(Struct, frozen=True):
    task: ClassVar[Task] = "transcription"
    file: tuple[str, bytes, str]
    """Its name, its content and its media type."""
    seconds: float
    options: JsonObject

    @classmethod
    def of(cls, name: str, content: bytes, media_type: str, options: JsonObject) -> "Transcription":
        """This blocks."""
        return cls((name, content, media_type), _duration(content) or len(content) / _BYTES_PER_SECOND, options)

    def body(self, model: Model) -> JsonObject:
        return model.parameters({}, self.options) | {"file": self.file}

    def expected(self) -> Work:
        seconds = self.seconds
        return Work(seconds, round(seconds * _AUDIO_TOKENS_PER_SECOND), round(seconds * _WORD_TOKENS_PER_SECOND))

    def read(self, answer: Json, body: JsonObject) -> tuple[str, Work]:
        heard = _read(answer, _Transcript, "transcript")
        counts = heard.usage or _Counts()
        seconds = max(counts.seconds or heard.duration or self.seconds, 0)
        return heard.text, counts.work(self.expected()._replace(units=seconds))


class _Picture(Struct):
    b64_json: bytes | None = None


class _Pictures(Struct):
    data: list[_Picture]
    usage: _Counts | None = None


class Painting(Struct, frozen=True):
    task: ClassVar[Task] = "image"
    prompt: str
    options: JsonObject

    def body(self, model: Model) -> JsonObject:
        # These answer with a link unless they are told otherwise. The rest refuse to be told.
        links = "dall-e" in model.model or (model.provider in _LINKING and "gpt-image" not in model.model)
        usual = {"response_format": "b64_json"} if links else {}
        return model.parameters(usual, self.options) | {"prompt": self.prompt}

    def expected(self) -> Work:
        return Work(1, text_tokens(self.prompt), _TOKENS_PER_IMAGE)

    def read(self, answer: Json, body: JsonObject) -> tuple[Media, Work]:
        made = _read(answer, _Pictures, "image")
        if not made.data or not (content := made.data[0].b64_json):
            raise Unfit("the answer holds no image; one that is given as a link is not fetched")
        suffix = next((it for start, it in _IMAGE_SIGNATURES.items() if content.startswith(start)), "png")
        return Media(suffix, content), (made.usage or _Counts()).work(self.expected())


def _read(answer: Json, shape: type[_T], what: str) -> _T:
    try:
        return msgspec.convert(answer, shape)
    except msgspec.ValidationError as error:
        raise Unfit(f"the answer holds no {what}: {error}") from None


def _duration(audio: bytes) -> float | None:
    from tinytag import TinyTag, TinyTagException

    try:
        seconds = TinyTag.get(file_obj=io.BytesIO(audio), tags=False).duration
    except TinyTagException:
        return None
    # A WAV file that was streamed claims the greatest length there is. No codec for speech is under 4 kbit/s.
    return seconds if seconds and seconds <= len(audio) / 500 else None
