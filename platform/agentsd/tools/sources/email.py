"""The tool of an SMTP server: who may be written to, and the message that they get."""

import asyncio
import base64
import re
import uuid
from collections.abc import Iterator
from datetime import UTC, datetime
from email.headerregistry import Address
from email.message import EmailMessage
from email.policy import SMTP
from email.utils import parseaddr

from agentsd.compiler.revision import Resource
from agentsd.contracts.errors import Failure, Fault
from agentsd.contracts.values import Json, JsonObject
from agentsd.manifests.sources.email import ADDRESS, EmailSource
from agentsd.manifests.toolset import Toolset
from agentsd.supplies import Supplies
from agentsd.tools import artifacts
from agentsd.tools.sources import methods
from agentsd.tools.sources.email_server import MailServer
from agentsd.tools.sources.opened import Opened
from agentsd.tools.tool import CallContext

_MAX_ATTACHED = 25 * 2**20
_PIECE = 57 * 4096
"""Whole lines of base64, each of which holds 57 bytes."""
_CONTROL = re.compile(r"[\x00-\x1f\x7f]")
_ENCODED_WORD = re.compile(r"=\?(?=[^?]*\?[bq]\?)", re.IGNORECASE)
_SHOWN = {"to": "To", "cc": "Cc", "reply_to": "Reply-To"}


async def open_source(toolset: Toolset, resource: Resource, supplies: Supplies) -> Opened:
    assert toolset.email
    return methods.opened(toolset, _Email(toolset.email, supplies))


class _Email:
    def __init__(self, source: EmailSource, supplies: Supplies) -> None:
        self._source = source
        self._supplies = supplies

    def resolve_send(self, arguments: JsonObject, context: CallContext) -> JsonObject:
        """`to` becomes every recipient, so that a rule on it binds `cc` and `bcc` too. They only say who is shown."""
        lists = {name: _addresses(name, arguments[name]) for name in ("to", "cc", "bcc", "reply_to")}
        lists["to"] = list(dict.fromkeys(lists["to"] + lists["cc"] + lists["bcc"]))
        if not 0 < len(lists["to"]) <= 100:
            raise Failure("a message has between 1 and 100 recipients", Fault.INVALID)
        if not arguments.keys() & {"text", "html"}:
            raise Failure("give the message as `text`, `html` or both", Fault.INVALID)
        return arguments | lists | {"attachments": artifacts.resolved(arguments["attachments"], context)}

    async def send(self, context: CallContext, /, **letter: Json) -> JsonObject:
        server = MailServer.of(self._source, context.secret(self._source.secret), self._supplies.secrets)
        name, sender = parseaddr(self._source.sender or server.user)
        if not ADDRESS.fullmatch(sender):
            raise Failure("there is no sender; set `from` under the Toolset's `email`", Fault.INVALID)
        files = await artifacts.load(self._supplies.folder, context, letter["attachments"], _MAX_ATTACHED)
        # Another attempt has the same id, by which many mailboxes drop a second copy.
        message_id = f"<{context.idempotency_key}@{sender.partition('@')[2]}>"
        message = await asyncio.to_thread(_compose, Address(name, addr_spec=sender), message_id, letter, files)
        refused = await server.send(sender, letter["to"], message)
        return {
            "message_id": message_id,
            "accepted": [address for address in letter["to"] if address not in refused],
            "refused": [{"address": address, "reason": reason} for address, reason in refused.items()],
        }


def _addresses(argument: str, given: str | list[str]) -> list[str]:
    addresses = [address.strip() for address in ([given] if isinstance(given, str) else given)]
    for address in addresses:
        if not ADDRESS.fullmatch(address):
            problem = f"{address!r} is not one bare address, such as ann@example.com; give several as a list"
            raise Failure(f"`{argument}`: {problem}", Fault.INVALID)
    return [address.lower() for address in addresses]


def _compose(sender: Address, message_id: str, letter: JsonObject, files: list[artifacts.File]) -> list[bytes]:
    """The message, in pieces of whole lines.

    The library gets a stand-in for each file: its passes over a large one would keep every other thread waiting.
    """
    stand_in = uuid.uuid4().bytes
    message = EmailMessage(SMTP.clone(cte_type="7bit"))
    message["From"], message["Date"], message["Message-ID"] = sender, datetime.now(UTC), message_id
    message["Subject"] = _one_line(letter["subject"])
    shown = letter | {"to": [it for it in letter["to"] if it not in letter["cc"] + letter["bcc"]]}
    for argument, header in _SHOWN.items():
        if shown[argument]:
            message[header] = shown[argument]
    message["Auto-Submitted"] = "auto-generated"

    bodies = [(letter[name], kind) for name, kind in (("text", "plain"), ("html", "html")) if name in letter]
    for add, (body, kind) in zip((message.set_content, message.add_alternative), bodies, strict=False):
        add(body, subtype=kind)
    for file in files:
        # The parts of a message/… or multipart/… type may not be in base64.
        composite = file.media_type.startswith(("message/", "multipart/"))
        main, _, sub = ("application/octet-stream" if composite else file.media_type).partition("/")
        message.add_attachment(stand_in, maintype=main, subtype=sub, filename=_one_line(file.name))
    first, *rest = message.as_bytes().split(base64.b64encode(stand_in) + b"\r\n")
    return [first, *(it for file, after in zip(files, rest, strict=True) for it in (*_base64(file.content), after))]


def _base64(content: bytes) -> Iterator[bytes]:
    return (base64.encodebytes(content[at : at + _PIECE]) for at in range(0, len(content), _PIECE))


def _one_line(text: str) -> str:
    """Python decodes what looks like an encoded word as a header is set, and that may hold a line break."""
    return _ENCODED_WORD.sub("= ?", " ".join(_CONTROL.sub(" ", text).split()))
