import asyncio
import random
from contextlib import suppress
from email import message_from_bytes, policy

import pytest
from aiosmtpd.smtp import SMTP, AuthResult
from hypothesis import given
from hypothesis import strategies as st

from agentsd.contracts.errors import Failure
from agentsd.manifests.sources.email import EmailSource
from agentsd.store.secrets import Secrets
from agentsd.tools.artifacts import File
from agentsd.tools.sources.email import _PIECE, _compose
from agentsd.tools.sources.email_server import MailServer
from tests.support.certificates import serving
from tests.support.granted import granted

PASSWORD = "smtp-marker-7f3a"
LETTER = {"to": "ann@acme.test", "subject": "Hello", "text": "Hi"}


@pytest.fixture
def tls(tmp_path, monkeypatch):
    """A certificate for 127.0.0.1, which this process trusts."""
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "server.pem"))
    return serving(tmp_path / "server.pem")


class Post:
    def __init__(self, project):
        self.project, self.servers, self.delivered, self.logins = project, [], [], []

    async def listen(self, *, starttls=None, at_once=None):
        def session():
            options = {"tls_context": starttls, "authenticator": self.login, "auth_require_tls": False}
            return SMTP(self, hostname="test", **options)

        self.servers.append(await asyncio.get_running_loop().create_server(session, "127.0.0.1", 0, ssl=at_once))
        self.point(scheme="smtps" if at_once else "smtp")

    def point(self, scheme="smtp", password=PASSWORD, host="127.0.0.1"):
        port = self.servers[-1].sockets[0].getsockname()[1]
        self.project.write(".env", f"SMTP_URL={scheme}://bot%40acme.test:{password}@{host}:{port}")

    def login(self, server, session, envelope, mechanism, credentials):
        self.logins.append(server.transport.get_extra_info("ssl_object") is not None)
        right = credentials == (b"bot@acme.test", PASSWORD.encode())
        refusal = None if right else f"535 {credentials.password.decode()} is wrong"
        return AuthResult(success=right, handled=False, message=refusal)

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address.startswith("gone"):
            return "550 no such user"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        message = message_from_bytes(envelope.content, policy=policy.default)
        if message["Subject"] == "Spam":
            return "554 looks like spam"
        self.delivered.append((envelope.rcpt_tos, message))
        if message["Subject"] == "Hang up":
            server.transport.abort()
        return "250 OK"


@pytest.fixture
async def post(project, tls, monkeypatch):
    monkeypatch.delenv("SMTP_URL", raising=False)
    post = Post(project)
    await post.listen(starttls=tls)
    yield post
    for server in post.servers:
        server.close()


@pytest.fixture
async def call(project, post, caplog):
    grants = """[
        {allow: email.send, where: {to: "*@acme.test"}}, {deny: email.send, where: {to: ceo@acme.test}},
        {allow: plain.send}]"""
    plain = """{kind: Toolset, name: plain, email: {secret: SMTP_URL, tls: false, from: 'Büro <desk@acme.test>'}}"""
    async with granted(project, grants, plain, marker=PASSWORD, caplog=caplog) as call:
        yield call


async def test_a_message_arrives_whole_and_refusals_are_reported(call, post, project):
    project.write("work/out/März.csv", "a,b\n")
    sent = await call(
        "email.send",
        to=["ann@acme.test", "gone@acme.test"],
        cc="Bob@acme.test",
        bcc=["eve@acme.test"],
        reply_to="help@acme.test",
        subject="Grüße\r\nBcc: spy@evil.test",
        text="Grüße\n.\nEnd",
        html="<b>Hi</b>",
        attachments="out/März.csv",
    )
    [(recipients, message)] = post.delivered
    assert recipients == sent["accepted"] == ["ann@acme.test", "bob@acme.test", "eve@acme.test"]
    assert sent["refused"] == [{"address": "gone@acme.test", "reason": "550 no such user"}]
    assert post.logins == [True]
    headers = [message[name] for name in ("From", "To", "Cc", "Reply-To", "Message-ID")]
    assert headers[:4] == ["bot@acme.test", "ann@acme.test, gone@acme.test", "bob@acme.test", "help@acme.test"]
    assert headers[4] == sent["message_id"]
    assert (message["Subject"], message["Bcc"]) == ("Grüße Bcc: spy@evil.test", None)
    assert "eve@" not in message.as_string()
    assert message.get_body("plain").get_content().splitlines() == ["Grüße", ".", "End"]
    assert message.get_body("html").get_content().strip() == "<b>Hi</b>"
    assert [(it.get_filename(), it.get_content()) for it in message.iter_attachments()] == [("März.csv", "a,b\n")]

    assert "refused every recipient" in await call.error("email.send", **LETTER | {"to": "gone@acme.test"})
    assert "554 looks like spam" in await call.error("email.send", **LETTER | {"subject": "Spam"})
    lost = await call.run("email.send", **LETTER | {"subject": "Hang up"})
    assert ([wait.kind for wait in lost.waits], len(post.delivered)) == (["unknown"], 2)


async def test_files_of_any_size_and_lines_with_dots_arrive_as_they_are(call, post, project):
    sizes = (0, 1, _PIECE, 2 * _PIECE + 1)
    files = {f"{size}.bin": random.Random(size).randbytes(size) for size in sizes}
    (project.root / "work").mkdir(exist_ok=True)
    for name, content in files.items():
        (project.root / "work" / name).write_bytes(content)
    await call("email.send", **LETTER | {"text": ".\n..a\r.\r\n.\nQUIT"}, attachments=list(files))
    [(_, message)] = post.delivered
    assert message.get_body().get_content().splitlines() == [".", "..a", ".", ".", "QUIT"]
    assert {it.get_filename(): it.get_content() for it in message.iter_attachments()} == files


@pytest.mark.parametrize(
    ("answer", "midway", "outcome"),
    [
        (b"451 later", b"", "answered 451 later"),
        (b"354 go on", b"552 too large\r\n", "answered 552 too large"),
        (b"354 go on", b"250 OK\r\n", "did not answer"),
        (b"354 go on", b"", "did not answer"),
    ],
)
async def test_a_message_that_a_server_breaks_off_does_not_count_as_sent(answer, midway, outcome):
    async def session(reader, writer):
        writer.write(b"220 test\r\n")
        while await reader.readline() != b"DATA\r\n":
            writer.write(b"250 OK\r\n")
        writer.write(answer + b"\r\n")
        with suppress(ConnectionError):
            await reader.readline()
        writer.write(midway)
        if midway:
            with suppress(ConnectionError):
                await reader.read()
        writer.close()
        ended.set()

    ended = asyncio.Event()
    async with await asyncio.start_server(session, "127.0.0.1", 0) as listening:
        server = MailServer("127.0.0.1", listening.sockets[0].getsockname()[1], "", "", False, False)
        with pytest.raises(Failure, match=outcome):
            await server.send("a@acme.test", ["b@acme.test"], [b"line\r\n"] * 1000)
        await ended.wait()


async def test_no_recipient_escapes_a_rule_on_to(call, post):
    for dodge in ({"to": "x@evil.test"}, {"cc": "x@evil.test"}, {"bcc": ["x@evil.test"]}, {"bcc": "CEO@Acme.test"}):
        assert "is denied" in await call.error("email.send", **LETTER | dodge)
    for address in (
        "x@evil.test, a@acme.test",
        "<x@evil.test> a@acme.test",
        '"x@evil.test"@acme.test',
        "x%evil.test@acme.test",
        "evil.test!x@acme.test",
        "x@evil.test\r\nRCPT TO:a@acme.test",
        "ceo@acme.test.",
    ):
        assert "is not one bare address" in await call.error("email.send", **LETTER | {"to": address})
    assert "recipients" in await call.error("email.send", **LETTER | {"to": []})
    assert "outside the workspace" in await call.error("email.send", **LETTER, attachments=["../.env"])
    assert not post.logins


async def test_a_password_goes_only_over_verified_tls_unless_a_manifest_says_otherwise(call, post, tls):
    post.point(host="localhost")
    assert "certificate" in await call.error("email.send", **LETTER)
    post.point(password=f"{PASSWORD}-old")
    assert "535 [secret] is wrong" in await call.error("email.send", **LETTER)
    await post.listen(at_once=tls)
    await call("email.send", **LETTER)
    await post.listen()
    assert "offers no TLS" in await call.error("email.send", **LETTER)
    assert all(post.logins)

    await call("plain.send", **LETTER)
    assert (post.logins[-1], post.delivered[-1][1]["From"]) == (False, "Büro <desk@acme.test>")
    post.servers[-1].close()
    assert "nothing was sent" in await call.error("plain.send", **LETTER)


@pytest.mark.parametrize(
    ("address", "problem"),
    [("smtp://u:p@mail.test", "not sent to mail.test in clear"), ("smtp://u:1/p@mail.test", "is not of the form")],
)
def test_an_address_that_would_expose_the_password_is_refused(tmp_path, address, problem):
    with pytest.raises(Failure, match=problem):
        MailServer.of(EmailSource(secret="SMTP_URL", tls=False), address, Secrets(tmp_path / ".env"))


@given(st.lists(st.text(max_size=20) | st.sampled_from(["\r\n", "X: y", "=?utf-8?q?=0D=0AX:_y?=", "\x85", '"'])))
def test_no_subject_or_file_name_adds_a_header(pieces):
    def headers(text):
        letter = {"to": ["a@acme.test"], "cc": [], "bcc": [], "reply_to": [], "subject": text, "text": "Hi"}
        sent = _compose("b@acme.test", "<1@acme.test>", letter, [File(f"{text}.bin", b"x")])
        return [part.keys() for part in message_from_bytes(b"".join(sent)).walk()]

    assert headers("".join(pieces)) == headers("plain")
