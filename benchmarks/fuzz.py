"""The parsers' property test at length. Prints each kind of crash once, and exits with 1 if there is any.

python -m benchmarks.fuzz [CPU SECONDS FOR EACH] [TARGET ...]
"""

import asyncio
import faulthandler
import itertools
import os
import random
import sys
import tempfile
import time
import traceback
from pathlib import Path

from agentsd.contracts.errors import AgentsdError, StoreError
from tests.support.fuzzing import NAMES, Targets
from tests.support.sandbox import Sandbox


async def fuzz(target, seconds):
    crashes, refused, slowest, began = set(), 0, (0, 0), time.process_time()
    for seed in itertools.count():
        if (start := time.process_time()) > began + seconds:
            break
        faulthandler.dump_traceback_later(30, exit=True)  # a hang
        try:
            await target(random.Random(seed))
        except Exception as error:
            frames = [it for it in traceback.extract_tb(error.__traceback__) if "site-packages" not in it.filename]
            where = " < ".join(f"{Path(it.filename).name}:{it.lineno}" for it in frames[:-4:-1])
            if isinstance(error, AgentsdError) and not isinstance(error, StoreError):
                refused += 1
            elif (kind := (type(error), where, str(error)[:25] * isinstance(error, AssertionError))) not in crashes:
                crashes.add(kind)
                print(f"    seed {seed}: {error!r:.300} at {where}")
        slowest = max(slowest, (time.process_time() - start, seed))
    faulthandler.cancel_dump_traceback_later()
    print(f"{target.__name__}: {seed:,} inputs, {refused:,} refused; seed {slowest[1]} took {slowest[0]:.2f} s")
    return len(crashes)


async def main(seconds=60, *names):
    with tempfile.TemporaryDirectory(prefix="fuzz-") as folder:
        os.environ["XDG_CACHE_HOME"] = folder
        async with Targets.open(Sandbox(Path(folder, "project"))) as targets:
            return any([await fuzz(getattr(targets, name), float(seconds)) for name in names or NAMES])


if __name__ == "__main__":
    sys.exit(asyncio.run(main(*sys.argv[1:])))
