import pytest

MANIFESTS = """
    kind: Agent
    name: boss
    skills: [quick, busy, gated, slow]
    grants:
      - allow: [t.note, t.flaky, t.hold, agent.helper, memory.*]
      - {allow: t.send, approval: required}
    ---
    {kind: Agent, name: helper, grants: [{allow: t.note}]}
    ---
    kind: Skill
    name: quick
    inputs: {text: {type: string, default: hello}}
    steps: {note: {tool: t.note, with: {text: "{{ inputs.text }}"}}}
    ---
    kind: Skill
    name: busy
    steps:
      shaky: {tool: t.flaky, retry: {attempts: 2, backoff: 0s}}
      ask: {tool: agent.helper, with: {message: Help.}, after: [shaky]}
      both: {tool: skill.quick, with: {text: "{{ item }}"}, each: [x, y], concurrency: 1, after: [ask]}
    output: "{{ steps.ask }}"
    ---
    {kind: Skill, name: gated, steps: {send: {tool: t.send}}}
    ---
    {kind: Skill, name: slow, steps: {hold: {tool: t.hold}}}
    ---
    {kind: Trigger, name: hook, webhook: {verify: github, secret: HOOK_SECRET}, agent: boss, skill: quick}
"""


@pytest.fixture
def shop(project, model):
    """A project whose skills retry, call an agent, wait for approval and hang."""
    project.tools("""
        @tool
        def note(text: str) -> str:
            log(text)
            return text.upper()

        @tool(effect="read")
        def flaky() -> int:
            if log("flaky") == 1:
                raise ToolError("not yet")
            return 2

        @tool
        def send() -> None:
            log("sent")

        @tool(effect="read")
        async def hold() -> None:
            log("holding")
            while not (HERE / "go").exists():
                await asyncio.sleep(0.01)
    """)
    project.manifests(MANIFESTS)
    project.write(".env", "HOOK_SECRET=a-long-secret")
    return project


@pytest.fixture
async def platform(shop):
    async with shop.applied() as opened:
        yield opened


@pytest.fixture
async def busy_run(platform, model):
    """A run with a retry, a fan-out, and a sub-agent that is denied one of its two calls."""
    model.call(("t_note", {"text": "from helper"}), ("t_send", {}))
    model.say("Done.")
    run = await platform.run("boss", skill="busy")
    assert run.status == "succeeded", run.error
    return run
