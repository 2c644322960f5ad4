"""A long past for a project, made by copying the events of runs that really took place."""

import random
import time

from agentsd.store.requests import Append
from agentsd.store.timeline import RunEvents, Timeline


async def copy_runs(platform, models, count, seconds):
    """Adds `count` runs spread over the last `seconds`, each like one of `models`, with the delivery that began it."""
    store, chance, now = platform.core.store, random.Random(count), time.time()
    histories = {run.id: await store.ask(RunEvents(run.id)) for run in models}
    for row in await store.ask(Timeline(1000, types=("trigger.fired",))):
        for run, rows in histories.items():
            if row not in rows and run in str(row):
                rows.insert(0, row)
    starts = sorted(now - 60 - chance.random() * (seconds - 60) for _ in range(count))
    for first in range(0, count, 1000):
        entries = []
        for start in starts[first : first + 1000]:
            old, slower = chance.choice(models).id, chance.lognormvariate(0, 0.5)
            new, began = f"{int(start * 1000):011x}{chance.getrandbits(52):013x}", histories[old][0][1]
            for _, at, *fields in histories[old]:
                fields = [it and it.replace(old, new) for it in fields]
                fields[5] = fields[5] and fields[5].replace('"worked":', f'"worked":{(at - began) * slower},"copied":')
                entries.append((start + (at - began) * slower, *fields))
        await store.ask(Append(entries))
