import asyncio
import socket
import subprocess
import sys
import threading
from functools import partial

import pytest

from agentsd.contracts.errors import Failure, Fault
from agentsd.tools.python import threads
from tests.tools.calling import Context, call
from tests.tools.python.toolsets import shop


async def failure_of(tool, **arguments):
    with pytest.raises(Failure) as failure:
        await call(tool, Context(), **arguments)
    return failure.value


async def test_arguments_arrive_as_their_hinted_types():
    tool = shop("""
        import datetime, enum, pathlib
        Size = enum.Enum("Size", {"S": "s"})
        @tool
        def f(day: datetime.date, size: Size, file: pathlib.Path, n: float, who: ToolContext, schema: int = None):
            return [day.year, size.name, file.suffix, repr(n), who.agent, schema]
    """)["f"]
    arguments = {"day": "2027-01-02", "size": "s", "file": "a.txt", "n": 1}
    assert await call(tool, Context(), **arguments) == [2027, "S", ".txt", "1.0", "tester", None]
    failure = await failure_of(tool, **{**arguments, "day": "soon"})
    assert (failure.fault, failure.message[:4]) == (Fault.INVALID, "day:")


async def test_a_default_that_json_would_alter_arrives_unaltered():
    tool = shop("""
        from pydantic import Field, SecretStr
        @tool
        def f(top: float = float("inf"), key: SecretStr = SecretStr("k"), tags: set[str] = {"a"}, n: int = Field(None)):
            return [repr(top), key.get_secret_value(), repr(tags), n]
    """)["f"]
    assert await call(tool, Context()) == ["inf", "k", "{'a'}", None]


@pytest.mark.parametrize("define", ["def", "async def"])
@pytest.mark.parametrize(
    ("raised", "fault", "message"),
    [
        ("ValueError('text')", Fault.ERROR, "ValueError: text (tools/shop.py:5)"),
        ("SystemExit(2)", Fault.ERROR, "SystemExit: 2 (tools/shop.py:5)"),
        ("asyncio.CancelledError", Fault.ERROR, "CancelledError (tools/shop.py:5)"),
        ("StopIteration", Fault.ERROR, "StopIteration"),
        ("ToolError('exact') from TimeoutError()", Fault.ERROR, "exact"),
        ("TimeoutError", Fault.UNKNOWN, "TimeoutError (tools/shop.py:5)"),
        ("KeyError(1) from ConnectionResetError()", Fault.UNKNOWN, "KeyError: 1"),
        ("ExceptionGroup('all', [BrokenPipeError()])", Fault.UNKNOWN, "all"),
        ("__import__('smtplib').SMTPServerDisconnected", Fault.UNKNOWN, "SMTPServerDisconnected"),
        ("ConnectionRefusedError", Fault.ERROR, "ConnectionRefusedError"),
    ],
)
async def test_whatever_is_raised_becomes_a_failure(define, raised, fault, message):
    failure = await failure_of(shop(f"\nimport asyncio\n@tool\n{define} f():\n    raise {raised}")["f"])
    assert failure.fault is fault
    assert message in failure.message


CLIENTS = """
    @tool
    def by_urllib(url: str, wait: float):
        import urllib.request
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, b"x", wait)
    @tool
    def by_requests(url: str, wait: float):
        import requests
        with requests.Session() as session:
            session.trust_env = False
            session.post(url, timeout=(30, wait)).raise_for_status()
    @tool
    async def by_httpx(url: str, wait: float):
        import httpx
        async with httpx.AsyncClient(trust_env=False, timeout=httpx.Timeout(30, read=wait)) as client:
            (await client.post(url)).raise_for_status()
    @tool
    async def by_aiohttp(url: str, wait: float):
        import aiohttp
        async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(sock_read=wait)) as session:
            await session.post(url, raise_for_status=True)
"""


@pytest.mark.parametrize("library", ["urllib", "requests", "httpx", "aiohttp"])
async def test_only_a_request_that_was_sent_has_an_unknown_outcome(library):
    tool = shop(CLIENTS)[f"by_{library}"]

    async def hang_up(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.close()

    async def refuse(status, reader, writer):
        head = await reader.readuntil(b"\r\n\r\n")
        await reader.readexactly(b"Content-Length: 1\r" in head)
        writer.write(b"HTTP/1.1 %d No\r\nContent-Length: 0\r\nConnection: close\r\n\r\n" % status)
        writer.close()

    async def fault(listener, wait=30):
        return (await failure_of(tool, url=f"http://127.0.0.1:{listener.getsockname()[1]}/", wait=wait)).fault

    async with await asyncio.start_server(hang_up, "127.0.0.1") as server:
        assert await fault(server.sockets[0]) is Fault.UNKNOWN
    for status, expected in (504, Fault.UNKNOWN), (503, Fault.ERROR):
        async with await asyncio.start_server(partial(refuse, status), "127.0.0.1") as server:
            assert await fault(server.sockets[0]) is expected
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        assert await fault(listener) is Fault.ERROR
        listener.listen()
        assert await fault(listener, wait=0.05) is Fault.UNKNOWN


async def test_a_timeout_while_connecting_is_a_plain_error():
    tool = shop("\nimport httpx\n@tool\ndef f(): raise httpx.ConnectTimeout('slow') from TimeoutError()")["f"]
    assert (await failure_of(tool)).fault is Fault.ERROR


async def test_cancelling_a_call_cancels_it():
    tool = shop("\nimport asyncio\n@tool\nasync def f(): await asyncio.Event().wait()")["f"]
    task = asyncio.create_task(call(tool, Context()))
    await asyncio.sleep(0)
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task


async def test_any_number_of_calls_block_at_once():
    tool = shop("\nimport threading\nall = threading.Barrier(300)\n@tool\ndef f(): return all.wait(60)")["f"]
    assert sorted(await asyncio.gather(*(call(tool, Context()) for _ in range(300)))) == list(range(300))


async def test_idle_threads_end_and_new_ones_take_over(monkeypatch):
    monkeypatch.setattr(threads, "_IDLE_SECONDS", 0.001)
    pool = threads.Threads()
    first = await pool.run(threading.current_thread)
    await asyncio.to_thread(first.join)
    assert await pool.run(threading.current_thread) is not first


def test_a_hung_call_does_not_keep_the_process():
    code = """if True:
        import asyncio
        from tests.tools.python.toolsets import shop
        tool = shop("\\nimport threading\\n@tool\\ndef f(): threading.Event().wait()")["f"]
        try:
            asyncio.run(asyncio.wait_for(tool.call({}, None), 0.05))
        except TimeoutError:
            print("gave up")
    """
    assert subprocess.check_output([sys.executable, "-c", code], text=True, timeout=60) == "gave up\n"


async def test_a_grpc_deadline_has_an_unknown_outcome():
    tool = shop("""
        import grpc
        @tool
        def f(port: int):
            with grpc.insecure_channel(f"127.0.0.1:{port}", [("grpc.enable_http_proxy", 0)]) as channel:
                channel.unary_unary("/a/b")(b"", timeout=0.05)
    """)["f"]
    with socket.create_server(("127.0.0.1", 0)) as silent:
        assert (await failure_of(tool, port=silent.getsockname()[1])).fault is Fault.UNKNOWN
