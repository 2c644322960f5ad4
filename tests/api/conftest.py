import pytest

MANIFESTS = """
    kind: Agent
    name: a
    recall: {embedding: false}
    skills: [echo, send, twice, hold, flood, fail]
    grants: [{allow: t.send, approval: required}, {allow: [t.note, t.hold, t.fail]}]
    ---
    kind: Skill
    name: echo
    inputs: {v: integer}
    steps: {same: {tool: t.note, with: {text: "{{ inputs.v }}!"}}}
    ---
    {kind: Skill, name: send, steps: {send: {tool: t.send}}}
    ---
    {kind: Skill, name: twice, steps: {first: {tool: t.send}, second: {tool: t.send, after: [first]}}}
    ---
    {kind: Skill, name: hold, steps: {hold: {tool: t.hold}}}
    ---
    {kind: Skill, name: fail, steps: {fail: {tool: t.fail, retry: {attempts: 2, backoff: 0s}}}}
    ---
    kind: Skill
    name: flood
    inputs: {items: array}
    steps:
      hold: {tool: t.hold}
      big: {tool: t.note, each: "{{ inputs['items'] }}", with: {text: x, times: 50000}, after: [hold]}
    output: done
"""
TOOLS = """
    @tool
    def note(text: str, times: int = 1) -> str:
        log(text)
        return text * times

    @tool
    def send() -> None:
        log("sent")

    @tool
    def fail() -> None:
        log("failed")
        raise ToolError("no")

    @tool(effect="read")
    async def hold() -> None:
        while not (HERE / "go").exists():
            await asyncio.sleep(0.01)
"""


@pytest.fixture
async def desk(project):
    """An applied project whose skills note, wait for approval, hang, fail and say much."""
    project.tools(TOOLS)
    async with project.applied(MANIFESTS):
        return project
