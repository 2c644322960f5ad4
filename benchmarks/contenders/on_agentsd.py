"""agentsd, from real manifests: `write` tools, templates, a grant with `where`, and every default left as it is."""

import json
import subprocess
import sys
from contextlib import asynccontextmanager
from pathlib import Path

from agentsd import Platform

TOOLS = '''
from agentsd import tool


@tool
async def step(n: int) -> dict[str, int]:
    """Add one."""
    return {"n": n + 1}


@tool
async def join(parts: list[dict[str, int]]) -> dict[str, int]:
    """Count the parts."""
    return {"n": len(parts)}
'''


def chain(steps):
    calls = {
        f"s{index}": {"tool": "work.step", "with": {"n": f"{{{{ steps.s{index - 1}.n }}}}" if index else 0}}
        for index in range(steps)
    }
    return {"kind": "Skill", "name": f"chain-{steps}", "steps": calls, "output": f"{{{{ steps.s{steps - 1}.n }}}}"}


FAN_OUT = {
    "kind": "Skill",
    "name": "fan-out",
    "inputs": {"width": "integer"},
    "steps": {
        "parts": {
            "tool": "work.step",
            "each": "{{ range(inputs.width) }}",
            "concurrency": 200,
            "with": {"n": "{{ item }}"},
        },
        "join": {"tool": "work.join", "with": {"parts": "{{ steps.parts }}"}},
    },
    "output": "{{ steps.join.n }}",
}
ADD = {"allow": "work.step", "where": {"n": "*"}}


def write_project(folder, skills, others=()):
    grants = [ADD, {"allow": "work.join"}]
    manifests = [
        {"kind": "Toolset", "name": "work", "python": "work.py"},
        {"kind": "Agent", "name": "worker", "skills": [skill["name"] for skill in skills], "grants": grants},
        *skills,
        *others,
    ]
    (folder / "agents.d").mkdir(parents=True, exist_ok=True)
    (folder / "agents.d/main.yaml").write_text("\n---\n".join(map(json.dumps, manifests)))
    (folder / "work.py").write_text(TOOLS)


@asynccontextmanager
async def applied(folder, skills, others=()):
    write_project(folder, skills, others)
    async with Platform.open(folder) as platform:
        await platform.apply(await platform.plan())
        yield platform


async def output(platform, agent, *arguments, **options):
    run = await platform.run(agent, *arguments, **options)
    return run.output if run.status == "succeeded" else run.error


@asynccontextmanager
async def graphs(variant, folder):
    async with applied(folder, [chain(10), chain(1000), FAN_OUT]) as platform:
        yield (
            lambda steps: output(platform, "worker", skill=f"chain-{steps}"),
            lambda width: output(platform, "worker", skill="fan-out", inputs={"width": width}),
        )


@asynccontextmanager
async def loop(variant, folder, url):
    model = "hosted_vllm/gpt-4o-mini" if variant == "litellm" else "openai/gpt-4o-mini"
    others = [
        {"kind": "Model", "name": "default", "model": model, "base_url": url, "price": {"input": 0.15, "output": 0.6}},
        {"kind": "Agent", "name": "looper", "grants": [ADD]},
    ]
    async with applied(folder, [], others) as platform:
        yield lambda: output(platform, "looper", "go")


def cold(variant, folder):
    write_project(folder, [chain(1)])
    platform = [str(Path(sys.executable).with_name("platform")), "-C", str(folder)]
    subprocess.run([*platform, "apply", "--yes"], check=True, capture_output=True)
    return [*platform, "run", "worker", "--skill", "chain-1"]
