"""Checks what a run is to be given, whether it was read from files here or sent from elsewhere."""

import asyncio
import base64
import os
import re
from collections.abc import Sequence

from agentsd.contracts.errors import InvalidInput
from agentsd.contracts.runs import Attachment
from agentsd.service.attachments import MAX_ATTACHED_BYTES, read_attachment


async def gather_attachments(given: Sequence[Attachment | str | os.PathLike[str]]) -> tuple[Attachment, ...]:
    attached: list[Attachment] = await asyncio.to_thread(list, map(_checked, given)) if given else []
    if sum(len(attachment.content) for attachment in attached) > MAX_ATTACHED_BYTES * 4 // 3 + 4:
        raise InvalidInput(f"a run's attachments may have {MAX_ATTACHED_BYTES >> 20} MiB in all")
    return tuple(attached)


def _checked(attachment: Attachment | str | os.PathLike[str]) -> Attachment:
    if not isinstance(attachment, Attachment):
        return read_attachment(attachment)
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
