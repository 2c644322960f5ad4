"""DBOS on SQLite in WAL mode with async or plain functions, or on the PostgreSQL that BENCHMARK_POSTGRES names."""

import asyncio
import os
import sqlite3
import sys
from contextlib import asynccontextmanager, closing
from pathlib import Path

from dbos import DBOS


@DBOS.step()
async def step(n):
    return {"n": n + 1}


@DBOS.step()
def plain_step(n):
    return {"n": n + 1}


@DBOS.step()
async def join(parts):
    return {"n": len(parts)}


@DBOS.workflow()
async def chain(steps):
    n = 0
    for _ in range(steps):
        n = (await step(n))["n"]
    return n


@DBOS.workflow()
def plain_chain(steps):
    n = 0
    for _ in range(steps):
        n = plain_step(n)["n"]
    return n


@DBOS.workflow()
async def fan_out(width):
    return (await join(await asyncio.gather(*map(step, range(width)))))["n"]


def launch(variant, folder):
    if variant == "postgres":
        url = os.environ["BENCHMARK_POSTGRES"]
    else:
        with closing(sqlite3.connect(folder / "store.sqlite")) as db:
            db.execute("PRAGMA journal_mode=WAL")
        url = f"sqlite:///{folder / 'store.sqlite'}"
    DBOS(config={"name": "bench", "system_database_url": url, "enable_otlp": False, "log_level": "ERROR"})
    DBOS.launch()


@asynccontextmanager
async def graphs(variant, folder):
    launch(variant, folder)
    try:
        yield (lambda steps: asyncio.to_thread(plain_chain, steps)) if variant == "plain" else chain, fan_out
    finally:
        DBOS.destroy()


def cold(variant, folder):
    return [sys.executable, "-m", __name__, variant, str(folder)]


if __name__ == "__main__":
    launch(sys.argv[1], Path(sys.argv[2]))
    print(plain_chain(1), flush=True)
    os._exit(0)  # its shutdown waits on pollers, which is no part of the job
