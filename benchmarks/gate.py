"""What the gate and its audit record add to a call with 1 KB of arguments, against the time of one commit.

python -m benchmarks.gate

It times all that a call goes through before its tool starts, the commit aside: the checks of its arguments and grants,
and making and queueing its event. Every rule names the tool that is called, and the one that allows it is the last.
"""

import statistics
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import uvloop

from agentsd.contracts import events
from agentsd.contracts.runs import Origin, Task
from agentsd.contracts.values import encode
from agentsd.engines.journal.execution import Execution
from agentsd.engines.journal.history import History
from agentsd.engines.journal.tool_calls import _admit
from agentsd.runtime.effects import ToolCall
from tests.support.sandbox import Sandbox

CEILING = 0.2
SHAPES = {
    "exact": "{{allow: t.post, where: {{repo: org{0}/repo}}}}",
    "prefix": "{{allow: t.post, where: {{repo: 'org{0}/*', labels: '*'}}}}",
    "suffix": "{{allow: t.post, where: {{host: '*.org{0}.example.com'}}}}",
    "denials": "{{deny: t.post, where: {{repo: 'not{0}/*'}}}}",
}


async def measure(project, shape, count):
    project.tools("@tool\ndef post(url: str, repo: str, labels: list[str], text: str) -> None: ...")
    rules = [SHAPES[shape].format(number) for number in range(count)]
    rules[-1] = "{allow: t.post}" if shape == "denials" else rules[-1]
    last = f"org{count - 1}"
    arguments = {"url": f"https://api.{last}.example.com/x", "repo": f"{last}/repo", "labels": ["a"], "text": "x" * 930}
    async with project.applied(f"{{kind: Agent, name: a, grants: [{', '.join(rules)}]}}") as platform:
        core, live = platform.core, await platform.core.current()
        history = History("run", "a", Origin(agent="a", revision=live.number), Task(), time.time())
        run = Execution("run", core.engine._services, None, None)._activate(history, live, None)
        call, gate, commit = ToolCall("t.post", arguments, "step", None), [], []
        for _ in range(1000):
            began = time.perf_counter()
            context = _admit(run, run.caller, "step", call, None, live)
            run.record(events.TOOL_STARTED, "step", context.clearance.record, encode(context.arguments))
            passed = time.perf_counter()
            await core.store.committed()
            gate.append(passed - began)
            commit.append(time.perf_counter() - passed)
    return statistics.median(gate), statistics.median(commit)


def main():
    worst = 0
    for shape, count in ((shape, count) for count in (10, 1000) for shape in SHAPES):
        with tempfile.TemporaryDirectory() as folder, closing(Sandbox(Path(folder, "project"))) as project:
            gate, commit = uvloop.run(measure(project, shape, count))
        worst = max(worst, gate / commit)
        print(
            f"{count:5,} rules, {shape:8} gate {gate * 1e6:5.1f} µs, commit {commit * 1e6:4.0f} µs: {gate / commit:.3f}"
        )
    sys.exit(f"above the ceiling of {CEILING}" if worst > CEILING else 0)


if __name__ == "__main__":
    main()
