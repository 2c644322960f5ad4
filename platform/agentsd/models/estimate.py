"""How many tokens a request holds, guessed without a tokenizer and on the high side."""

from agentsd.contracts.models import ModelRequest
from agentsd.contracts.values import Json, JsonObject, encode

IMAGE_TOKENS = 2000
_CHARACTERS_PER_TOKEN = 3
_FILE_CHARACTERS_PER_TOKEN = 25
_MESSAGE_TOKENS = 4
_TOOL_PREAMBLE_TOKENS = 350


def text_tokens(text: str) -> int:
    """Past ASCII, a character counts half a token more for each of its UTF-8 bytes but the first."""
    wide = 0 if text.isascii() else len(text.encode("utf-8", "surrogatepass")) - len(text)
    return -(-len(text) // _CHARACTERS_PER_TOKEN) + -(-wide // 2)


def message_tokens(message: JsonObject) -> int:
    content = message.get("content") or ""
    tokens = text_tokens(content) if isinstance(content, str) else sum(map(_part_tokens, content))
    if len(message) > 2:
        tokens += _json_tokens([value for key, value in message.items() if key not in ("role", "content")])
    return _MESSAGE_TOKENS + tokens


def frame_tokens(request: ModelRequest) -> int:
    """What a request holds besides its messages."""
    tools = _TOOL_PREAMBLE_TOKENS + _json_tokens(request.tools) if request.tools else 0
    return tools + (_json_tokens(request.schema) if request.schema else 0)


def _part_tokens(part: JsonObject) -> int:
    match part.get("type"):
        case "text":
            return text_tokens(part.get("text") or "")
        case "image_url":
            return IMAGE_TOKENS
        case "file":
            return IMAGE_TOKENS + len(part["file"].get("file_data") or "") // _FILE_CHARACTERS_PER_TOKEN
    return _json_tokens(part)


def _json_tokens(value: Json) -> int:
    return text_tokens(encode(value))
