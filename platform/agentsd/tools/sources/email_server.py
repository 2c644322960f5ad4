"""Hands a message to an SMTP server, and says what a failure may have changed."""

import asyncio
from contextlib import suppress
from itertools import chain
from typing import NamedTuple, cast
from urllib.parse import unquote, urlsplit

from aiosmtplib import SMTP, SMTPConnectError, SMTPException, SMTPRecipientRefused, SMTPResponseException, SMTPStatus

from agentsd.contracts.errors import Failure, Fault, OutcomeUnknown, ToolError
from agentsd.contracts.servers import is_loopback
from agentsd.manifests.sources.email import EmailSource
from agentsd.store.secrets import Secrets
from agentsd.tools.sources.opened import Unreachable

_PORTS = {"smtp": 587, "smtps": 465}
_PATIENCE = 20.0
_PATIENCE_WITH_MESSAGE = 600.0
_LONGEST_REPLY = 500


class MailServer(NamedTuple):
    host: str
    port: int
    user: str
    password: str
    tls_at_once: bool
    starttls: bool

    @classmethod
    def of(cls, source: EmailSource, address: str, secrets: Secrets) -> "MailServer":
        try:
            parts = urlsplit(address.strip())
            port = parts.port or _PORTS[parts.scheme]
            if parts.scheme not in _PORTS or not parts.hostname or parts.path.strip("/") + parts.query + parts.fragment:
                raise ValueError(source.secret)
        except (KeyError, ValueError):
            form = "smtp://USER:PASSWORD@HOST:587 or smtps://…, with any /, ? or # in the password percent-encoded"
            raise Failure(f"the secret {source.secret} is not of the form {form}", Fault.INVALID) from None
        user, password, at_once = unquote(parts.username or ""), unquote(parts.password or ""), parts.scheme == "smtps"
        secrets.hide(password)
        if user and not (source.tls or at_once or is_loopback(parts.hostname)):
            raise Failure(f"a password is not sent to {parts.hostname} in clear; remove `tls: false`", Fault.INVALID)
        return cls(parts.hostname, port, user, password, at_once, source.tls and not at_once)

    async def send(self, sender: str, recipients: list[str], message: list[bytes]) -> dict[str, str]:
        """The recipients that were refused, and why. The rest get the message, which is in pieces of whole lines."""
        smtp = SMTP(hostname=self.host, port=self.port, use_tls=self.tls_at_once, start_tls=False, timeout=_PATIENCE)
        sending = False
        try:
            await self._greet(smtp)
            await smtp.mail(sender)
            refused = {}
            for recipient in recipients:
                try:
                    await smtp.rcpt(recipient)
                except SMTPRecipientRefused as refusal:
                    refused[recipient] = _reply(refusal)
            if len(refused) == len(recipients):
                reasons = "; ".join(f"{address}: {reason}" for address, reason in list(refused.items())[:5])
                raise ToolError(f"{self.host} refused every recipient: {reasons}")
            sending = True
            await _hand_over(smtp, message)
            with suppress(SMTPException, OSError):
                await smtp.quit(timeout=1)
            return refused
        except (SMTPException, OSError, ValueError) as error:
            raise self._failure(error, sending) from None
        finally:
            if sending and smtp.transport:  # closing would go on sending what is left of the message
                cast(asyncio.Transport, smtp.transport).abort()
            smtp.close()

    async def _greet(self, smtp: SMTP) -> None:
        await smtp.connect()
        if self.starttls:
            await smtp.ehlo()
            if not smtp.supports_extension("starttls"):
                raise Failure(f"{self.host} offers no TLS; to send in clear, set `tls: false`", Fault.INVALID)
            await smtp.starttls()
        if self.user:
            await smtp.login(self.user, self.password)

    def _failure(self, error: Exception, sending: bool) -> Failure:
        if isinstance(error, SMTPResponseException) and error.code >= 400 and not isinstance(error, SMTPConnectError):
            return ToolError(
                f"{self.host} answered {_reply(error)}", Fault.ERROR if error.code < 500 else Fault.INVALID
            )
        if sending:
            return OutcomeUnknown(f"the message was sent to {self.host}, which did not answer: {error}")
        return Unreachable(f"nothing was sent to {self.host}: {error}")


async def _hand_over(smtp: SMTP, message: list[bytes]) -> None:
    """As `smtp.data`, which would hold the event loop while it searches the whole message for line ends and dots."""
    protocol, answer = smtp.protocol, await smtp.execute_command(b"DATA", timeout=_PATIENCE_WITH_MESSAGE)
    if answer.code != SMTPStatus.start_input:
        raise SMTPResponseException(*answer)
    assert protocol
    answering = asyncio.create_task(protocol.read_response(_PATIENCE_WITH_MESSAGE))
    try:
        for piece in chain(map(_framed, message), [b".\r\n"]):
            await asyncio.sleep(0)
            if answering.done() or not protocol.is_connected:  # a server may refuse before the end
                raise SMTPResponseException(*await answering)
            protocol.write(piece)
        if (answer := await answering).code != SMTPStatus.completed:
            raise SMTPResponseException(*answer)
    finally:
        answering.cancel()
        await asyncio.gather(answering, return_exceptions=True)


def _framed(lines: bytes) -> bytes:
    """Each ends in CRLF, and none can be taken for the dot that ends the message."""
    return b"".join(b".%b\r\n" % line if line.startswith(b".") else line + b"\r\n" for line in lines.splitlines())


def _reply(error: SMTPResponseException) -> str:
    return f"{error.code} {error.message[:_LONGEST_REPLY]}"
