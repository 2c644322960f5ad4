"""A process that appends numbered events and takes numbered uses, and prints each number once it is acknowledged."""

import asyncio
import os
import sys
import time
from pathlib import Path

from agentsd.store import journal
from agentsd.store.folder import StateFolder
from agentsd.store.store import Store
from agentsd.store.uses import Allowance, Use


async def main(state, name, role):
    if role == "server":
        journal._STREAK = 0  # so that it dies with events and receipts in the inbox
    store = Store(StateFolder(Path(state)), server=role == "server")
    number = 0
    while not Path(state, f"stop-{name}").exists():
        store.append((time.time(), None, None, name, "test.note", str(number), None, None))
        await store.acknowledged()
        await store.ask(Use([Allowance(name, 1e9, 3600)], name))
        os.write(1, f"{number}\n".encode())
        number += 1
    await store.close()


sys.stdin.read()
asyncio.run(main(*sys.argv[1:]))
