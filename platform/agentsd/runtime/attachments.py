"""Puts a run's attachments before its model."""

from collections.abc import Sequence

from agentsd.contracts.runs import Attachment
from agentsd.contracts.values import Json, JsonObject, digest, encode


def with_attachments(prompt: str, attachments: Sequence[Attachment]) -> Json:
    """The content of a user's message. It stays plain text unless an image or a PDF is attached."""
    texts = [_quoted(attachment) for attachment in attachments if attachment.media_type.startswith("text/")]
    parts = [_part(attachment) for attachment in attachments if not attachment.media_type.startswith("text/")]
    text = "\n\n".join([*texts, prompt])
    return [*parts, {"type": "text", "text": text}] if parts else text


def _quoted(attachment: Attachment) -> str:
    """The tag is one that the text does not hold, so the text cannot close it."""
    tag = f"attachment-{digest(attachment.content)[:12]}" if "</attachment" in attachment.content else "attachment"
    return f"<{tag} name={encode(attachment.name)}>\n{attachment.content}\n</{tag}>"


def _part(attachment: Attachment) -> JsonObject:
    address = f"data:{attachment.media_type};base64,{attachment.content}"
    if attachment.media_type.startswith("image/"):
        return {"type": "image_url", "image_url": {"url": address}}
    return {"type": "file", "file": {"filename": attachment.name, "file_data": address}}
