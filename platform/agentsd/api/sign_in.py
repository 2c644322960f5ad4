"""Asks a server for a link that signs a browser in to its dashboard."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import httpx2
import psutil

from agentsd.api.client import Client
from agentsd.contracts.errors import AgentsdError, reason_of
from agentsd.contracts.servers import reachable
from agentsd.service.platform import Platform
from agentsd.store.secrets import Secrets


async def sign_in_link(platform: Platform, root: Path) -> str:
    if isinstance(platform, Client):
        return await _ask(platform.url, Secrets(root / ".env").setting("PLATFORM_TOKEN") or "", proxies=True)
    folder = platform.core.folder
    if not folder.server_lock.held:
        raise AgentsdError("no server is running for this project; start one with `platform serve`")
    token = platform.core.secrets.get("PLATFORM_TOKEN") or folder.token()
    problems = []
    for url in _addresses(folder.path.resolve() / "server.lock"):  # it may also listen for gRPC, or for a tool
        try:
            return await _ask(url, token, proxies=False)
        except AgentsdError as error:
            problems.append(str(error))
    raise AgentsdError("; ".join(problems) or "the server's address could not be found; give it with --server")


def _addresses(lock: Path) -> Iterator[str]:
    """Where the process that holds the lock listens. The token must never go to a port that was only guessed."""
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if any(file.path == str(lock) for file in process.open_files()):
                for it in process.net_connections("tcp"):
                    if it.status == psutil.CONN_LISTEN:
                        yield str(httpx2.URL(scheme="http", host=reachable(it.laddr.ip), port=it.laddr.port))


async def _ask(url: str, token: str, *, proxies: bool) -> str:
    try:
        async with httpx2.AsyncClient(trust_env=proxies, timeout=30) as http:
            answer = await http.post(f"{url}/ui/links", headers={b"Authorization": f"Bearer {token.strip()}".encode()})
        if answer.status_code == 401:
            raise AgentsdError(f"{url} refused the token; set PLATFORM_TOKEN to one of that server's")
        return f"{url}/ui/{answer.raise_for_status().json()['path'].removeprefix('/ui/')}"
    except (httpx2.HTTPError, ValueError, LookupError) as error:
        raise AgentsdError(f"{url} gave no link to its dashboard: {reason_of(error)}") from None
