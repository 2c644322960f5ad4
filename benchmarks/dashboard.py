"""No page may be more than twice as slow with 100,000 runs as with 1,000, and a run of 1,000 steps must stay usable.

python -m benchmarks.dashboard [RUNS]
"""

import statistics
import sys
import tempfile
import time
from contextlib import AsyncExitStack, closing
from pathlib import Path

import uvloop

from tests.support.browser import chromium, signed_in
from tests.support.history import copy_runs
from tests.support.hosted import hosted
from tests.support.sandbox import Sandbox
from tests.support.scripted_model import ScriptedModel
from tests.support.shop import ticket, write_shop

CEILING = 2
LONG_CEILING = 10
"""How many times longer a browser may take to show a run of 1,000 steps than one of 5."""
ROUNDS = 21

LONG = "\n---\n{kind: Agent, name: long, skills: [long], grants: [orders]}\n---\nkind: Skill\nname: long\nsteps:\n"
LONG += "".join(f"  s{number}: {{tool: t.order, with: {{number: {number + 1000}}}}}\n" for number in range(1000))
PAGES = (
    *("/", "/?window=30d", "/ui/report", "/ui/agents", "/ui/agents/support"),
    *(f"/ui/agents/support?tab={tab}" for tab in ("permissions", "run", "logs", "timeline")),
    *("/ui/runs", "/ui/runs?agent=reporter", "/ui/runs?status=failed", "/ui/runs/{run}", "/ui/approvals"),
    *("/ui/chat?agent=support&thread=t", "/ui/changes", "/ui/changes/1", "/ui/skills", "/ui/memory", "/ui/knowledge"),
    *("/ui/deliveries", "/ui/timeline"),
)


async def shop(stack, count):
    """A server with a month of runs, and a short run on it."""
    project = stack.enter_context(closing(Sandbox(Path(stack.enter_context(tempfile.TemporaryDirectory()), "shop"))))
    manifests = write_shop(project, stack.enter_context(ScriptedModel()))
    platform, api = await stack.enter_async_context(hosted(project, manifests))
    asked, failed = await ticket(platform, 1, "Hello"), await ticket(platform, 404, "Hello")
    digest = await platform.run("reporter", skill="digest")
    await copy_runs(platform, [*[digest] * 16, *[asked] * 3, failed], count, 29 * 86400)
    await platform.run("support", "Where is it?", thread="t")
    return project, platform, api, (await ticket(platform, 2, "broken")).id


async def timed(work):
    began = time.perf_counter()
    await work
    return time.perf_counter() - began


async def fetch(api, address):
    (await api.get(address)).raise_for_status()


async def long_run(project, platform, api, short):
    project.manifests((project.root / "agents.d/main.yaml").read_text() + LONG)
    await platform.apply(await platform.plan())
    long = await platform.run("long", skill="long")
    assert long.status == "succeeded", long.error

    async def show(run):
        await page.goto(f"/ui/runs/{run}")
        await page.locator(".call summary").nth(1).click()
        await page.locator(".call[open] > div").wait_for()

    async with chromium() as browser, signed_in(browser, api) as page:
        return [statistics.median([await timed(show(run)) for _ in range(3)]) for run in (short, long.id)]


async def main(count):
    async with AsyncExitStack() as stack:
        shops, worst = [await shop(stack, 1000), await shop(stack, count)], 0
        print(f"{'':40} {1000:>9,} {count:>9,} runs")
        for address in PAGES:
            rounds = [
                [await timed(fetch(api, address.format(run=run))) for *_, api, run in shops] for _ in range(ROUNDS)
            ]
            few, many = map(statistics.median, zip(*rounds, strict=True))
            worst = max(worst, many / few)
            print(f"{address:40} {few * 1000:6.1f} ms {many * 1000:6.1f} ms  {many / few:.2f}", flush=True)
        short, long = await long_run(*shops[0])
    print(f"Open a run and one of its calls in Chromium: 5 steps {short:.2f} s, 1,000 steps {long:.2f} s")
    return "above the ceiling" if worst > CEILING or long / short > LONG_CEILING else 0


if __name__ == "__main__":
    sys.exit(uvloop.run(main(int(sys.argv[1]) if sys.argv[1:] else 100_000)))
