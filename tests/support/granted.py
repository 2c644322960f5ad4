"""An agent whose tools are called one at a time through the real gate, and a check that secrets leave no trace."""

from contextlib import asynccontextmanager

from agentsd.contracts.runs import Origin, Task
from agentsd.contracts.schemas import Schema
from agentsd.contracts.values import encode


class Caller:
    def __init__(self, platform):
        self.platform = platform
        self.seen = []

    async def start(self, tool, **arguments):
        live = await self.platform.core.current()
        origin = Origin(agent="a", revision=live.number, tool=tool)
        return await self.platform.runs.queue(live, origin, Task(inputs=arguments))

    async def run(self, tool, **arguments):
        self.seen.append(await self.platform.runs.finish((await self.start(tool, **arguments)).id))
        return self.seen[-1]

    async def __call__(self, tool, **arguments):
        run = await self.run(tool, **arguments)
        assert run.status == "succeeded", run.error or run.waits
        assert Schema((await self.platform.core.current()).catalog[tool].output).problem(run.output) is None
        return run.output

    async def error(self, tool, **arguments):
        run = await self.run(tool, **arguments)
        assert run.status == "failed", run
        return run.error


@asynccontextmanager
async def granted(project, grants, others="", *, marker=None, caplog=None):
    """The agent `a`, in the workspace `work`. Afterwards `marker` is in no result, event, log or file of the state."""
    async with project.applied(
        f"{{kind: Agent, name: a, workspace: work, grants: {grants}}}\n---\n{others}"
    ) as platform:
        yield (caller := Caller(platform))
        timeline = await platform.runs.timeline(limit=100_000)
    if marker:
        assert marker not in encode([caller.seen, timeline]) + caplog.text
        files = [path for path in (project.root / ".platform").rglob("*") if path.is_file()]
        assert files
        assert not [path for path in files if marker.encode() in path.read_bytes()]
