"""The tools that call a model: their specs."""

from functools import partial

from agentsd.contracts.files import ARTIFACT, file_field, files_field
from agentsd.contracts.schemas import field, object_schema
from agentsd.contracts.tools import Effect, ToolSpec
from agentsd.contracts.values import Json, JsonObject
from agentsd.supplies import Supplies
from agentsd.tools import artifacts
from agentsd.tools.tool import CallContext, Tool

_text = partial(field, "string", minLength=1)
_word = partial(_text, maxLength=100)
_FILES = ("image", "audio")
_TEXT = field("string", "The model's answer.")
_PROMPT = {"prompt": _text("What to ask. The model sees nothing else of the conversation.")}
_CHAT = {
    "system": _text("Instructions for the model."),
    "temperature": field("number", "How much its answer may vary.", minimum=0, maximum=2),
}


def _spec(
    name: str, description: str, needs: JsonObject, takes: JsonObject, gives: JsonObject, effect: Effect = "read"
) -> ToolSpec:
    optional = takes | {"model": _word("The name of one of the project's Models. Leave it out for the usual one.")}
    schema = object_schema(needs | optional, optional=optional)
    return ToolSpec(name=name, description=description, effect=effect, input=schema, output=gives or None)


SPECS = (
    _spec("llm.generate", "Have a language model answer one prompt with text.", _PROMPT, _CHAT, _TEXT),
    _spec(
        "llm.json",
        "Have a language model answer one prompt with a value that fits a JSON Schema.",
        _PROMPT | {"schema": field("object", "The JSON Schema of the answer.")},
        _CHAT,
        {},
    ),
    _spec(
        "llm.embed",
        "Turn texts into vectors, which are near each other when the texts mean much the same.",
        {"texts": field("array", "The texts.", items={"type": "string"}, maxItems=256)},
        {"query": field("boolean", "Whether they are questions to search with, not passages.", default=False)},
        field("array", "A vector for each text.", items={"type": "array", "items": {"type": "number"}}),
    ),
    _spec(
        "vision.analyze",
        "Have a model look at images and answer a question about them.",
        {"image": files_field("One or more PNG, JPEG, GIF, WebP or PDF files", minItems=1, maxItems=20)},
        {"prompt": _text("What to find out.", default="Describe what you see.")},
        _TEXT,
    ),
    _spec(
        "vision.ocr",
        "Read the text in an image or a scan.",
        {"image": file_field("A PNG, JPEG, GIF, WebP or PDF file")},
        {},
        field("string", "The text, with tables in Markdown. It is empty if there is none."),
    ),
    _spec(
        "speech.tts",
        "Speak a text, and keep the sound as an artifact.",
        {"text": _text("What to say.", maxLength=4096)},
        {
            "voice": _word("One of the model's voices."),
            "format": field("string", "The kind of file.", enum=["mp3", "wav", "opus", "aac", "flac"]),
            "speed": field("number", "How fast to speak. 1 is normal.", minimum=0.25, maximum=4),
        },
        ARTIFACT,
        "idempotent",
    ),
    _spec(
        "speech.asr",
        "Write down what is said in a recording.",
        {"audio": file_field("A recording, such as an MP3, WAV or M4A file")},
        {"language": _word("Its language, as a code such as `de`."), "prompt": _text("Names and terms to expect.")},
        field("string", "The transcript."),
    ),
    _spec(
        "image.generate",
        "Make an image from a description, and keep it as an artifact.",
        {"prompt": _text("What it should show.", maxLength=32_000)},
        {
            "size": field("string", "Width and height, such as 1024x1024.", pattern=r"^[0-9]{2,4}x[0-9]{2,4}$"),
            "quality": _word("One of the model's qualities, such as `low` or `high`."),
        },
        ARTIFACT,
        "idempotent",
    ),
)


def tools(supplies: Supplies) -> tuple[Tool, ...]:
    return tuple(Tool(spec, partial(_call, supplies, spec.name), _resolve) for spec in SPECS)


def _resolve(arguments: JsonObject, context: CallContext) -> JsonObject:
    return arguments | {name: artifacts.resolved(arguments[name], context) for name in _FILES if name in arguments}


async def _call(supplies: Supplies, tool: str, arguments: JsonObject, context: CallContext) -> Json:
    from agentsd.tools.builtin.generation_calls import Generation

    generation = Generation(supplies, context, arguments.pop("model", None))
    return await getattr(generation, tool.replace(".", "_"))(**arguments)
