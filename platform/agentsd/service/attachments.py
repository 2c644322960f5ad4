"""Context for a run's model calls: read from files here, or sent from elsewhere and checked."""

import asyncio
import base64
import os
import re
from collections.abc import Sequence
from pathlib import Path

from agentsd.contracts.errors import InvalidInput
from agentsd.contracts.runs import Attachment

MAX_ATTACHED_BYTES = 20 << 20

_MEDIA_TYPES = {
    ".png": "image/png",
    ".jpg": "image/jpeg",
    ".jpeg": "image/jpeg",
    ".gif": "image/gif",
    ".webp": "image/webp",
    ".pdf": "application/pdf",
}


async def gather_attachments(given: Sequence[Attachment | str | os.PathLike[str]]) -> tuple[Attachment, ...]:
    attached: list[Attachment] = await asyncio.to_thread(list, map(_checked, given)) if given else []
    if sum(len(attachment.content) for attachment in attached) > MAX_ATTACHED_BYTES * 4 // 3 + 4:
        raise InvalidInput(f"a run's attachments may have {MAX_ATTACHED_BYTES >> 20} MiB in all")
    return tuple(attached)


def _checked(attachment: Attachment | str | os.PathLike[str]) -> Attachment:
    if not isinstance(attachment, Attachment):
        return _read(attachment)
    name, media_type = attachment.name, attachment.media_type
    if media_type.startswith("text/"):
        return attachment
    if not re.fullmatch("image/[a-z]+|application/pdf", media_type):
        raise InvalidInput(f"{name} cannot be attached: its media_type must be text/*, image/* or application/pdf")
    try:
        base64.b64decode(attachment.content, validate=True)
    except ValueError:
        raise InvalidInput(f"{name} cannot be attached: the content of an image or a PDF is in base64") from None
    return attachment


def _read(file: str | os.PathLike[str]) -> Attachment:
    path = Path(file)
    try:
        with path.open("rb") as stream:
            content = stream.read(MAX_ATTACHED_BYTES + 1)
        if len(content) > MAX_ATTACHED_BYTES:
            raise InvalidInput(f"{path} cannot be attached: it is larger than {MAX_ATTACHED_BYTES >> 20} MiB")
        if media_type := _MEDIA_TYPES.get(path.suffix.lower()):
            return Attachment(path.name, media_type, base64.b64encode(content).decode())
        return Attachment(path.name, "text/plain", content.decode("utf-8-sig"))
    except OSError as error:
        raise InvalidInput(f"{path} cannot be attached: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InvalidInput(
            f"{path} cannot be attached: it is not UTF-8 text, nor one of {', '.join(_MEDIA_TYPES)}"
        ) from None
