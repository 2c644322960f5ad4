"""Agents that can call each tool of memory by itself, through a skill of the tool's name."""

import json

from agentsd.tools.builtin import graph, memory, recall


def _skill(spec):
    optional = {name: schema for name, schema in spec.input["properties"].items() if "default" in schema}
    inputs = optional | {name: {} for name in spec.input["required"]}
    step = {"tool": spec.name, "with": {name: f"{{{{ inputs['{name}'] }}}}" for name in inputs}}
    name = spec.name.replace(".", "-")
    return {"kind": "Skill", "name": name, "inputs": inputs, "steps": {"it": step}, "output": "{{ steps.it }}"}


def agents(*names, grants="[{allow: '*'}]", settings=""):
    skills = [json.dumps(_skill(spec)) for spec in (*memory.SPECS, *graph.SPECS, *recall.SPECS)]
    manifests = [
        f"{{kind: Agent, name: {name}, grants: {grants}, recall: {{embedding: false}}, {settings}}}" for name in names
    ]
    return "\n---\n".join([*manifests, *skills]) + "\n---\n"


async def attempt(platform, tool, /, *, agent="a", user=None, **arguments):
    return await platform.run(agent, skill=tool.replace(".", "-"), inputs=arguments, user=user)


async def use(platform, tool, /, **arguments):
    run = await attempt(platform, tool, **arguments)
    assert run.status == "succeeded", run.error
    return run.output


def distillate(summary, *preferences):
    """A distilling model's reply. Each preference is its text, and then the numbers of those that it replaces."""
    stated = [{"text": text, "replaces": replaces} for text, *replaces in preferences]
    return json.dumps({"summary": summary, "preferences": stated})
