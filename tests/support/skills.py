"""Short ways to write a project with one agent, `a`, and one skill, `s`."""

import textwrap


def one_skill(steps, *, skill="", agent="", grants="[{allow: '*'}]", others=""):
    def block(text, indent=""):
        return textwrap.indent(textwrap.dedent(text).strip("\n"), indent) + "\n"

    return (
        f"kind: Agent\nname: a\nskills: [s]\ngrants: {grants}\n{block(agent)}"
        f"---\nkind: Skill\nname: s\n{block(skill)}steps:\n{block(steps, '  ')}---\n{block(others)}"
    )


async def run_skill(project, steps, *, inputs=None, **parts):
    async with project.applied(one_skill(steps, **parts)) as platform:
        return await platform.run("a", skill="s", inputs=inputs)


async def event_types(platform, run, *types):
    return [event.type for event in await platform.runs.timeline(run=run.id, types=types, limit=10_000)]


def tool_results(request):
    """What the model was told of its calls, in one request to the scripted server."""
    return [message["content"] for message in request["messages"] if message["role"] == "tool"]
