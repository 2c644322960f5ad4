"""A file that came as bytes, as an attachment."""

from base64 import b64encode

from agentsd.contracts.errors import InvalidInput
from agentsd.contracts.runs import Attachment


def attachment_of(name: str, media_type: str, content: bytes) -> Attachment:
    name = name or "file"
    if not media_type.startswith("text/"):
        return Attachment(name, media_type, b64encode(content).decode())
    try:
        return Attachment(name, media_type, content.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise InvalidInput(f"{name} cannot be attached: it is not UTF-8 text") from None
