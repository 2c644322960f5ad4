"""Reads a file as context for a run's model calls."""

import base64
import os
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


def read_attachment(file: str | os.PathLike[str]) -> Attachment:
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
