import shutil
from contextlib import asynccontextmanager

import pytest

from tests.support.skills import one_skill

_STEPS = """
    shell:
      tool: shell.run
      with: {command: "{{ inputs.command }}", stdin: "{{ inputs.stdin }}", timeout: "{{ inputs.timeout }}"}
      when: "{{ inputs.command != '' }}"
    code:
      tool: code.execute
      with: {code: "{{ inputs.code }}", stdin: "{{ inputs.stdin }}", timeout: "{{ inputs.timeout }}"}
      when: "{{ inputs.code != '' }}"
"""
_SKILL = """
    inputs: {command: string, code: string, stdin: string, timeout: {type: [number, string]}}
    output: "{{ steps.shell or steps.code }}"
"""


class Programs:
    def __init__(self, platform):
        self.platform = platform

    async def run(self, **arguments):
        return await self.platform.run(
            "a", skill="s", inputs={"command": "", "code": "", "stdin": "", "timeout": 60} | arguments
        )

    async def __call__(self, command=None, **arguments):
        run = await self.run(**arguments | ({"command": command} if command else {}))
        assert run.status == "succeeded", run.error
        return run.output


@pytest.fixture
def programs(project):
    """Applies an agent that may run programs, and gives a way to have it run one."""
    if not shutil.which("bwrap"):
        pytest.skip("bubblewrap is not installed")

    @asynccontextmanager
    async def applied(workspace="work", sandbox="isolated"):
        grants = f"[{{allow: [shell.run, code.execute], sandbox: {sandbox}}}]"
        agent = f"workspace: '{workspace}'" if workspace else ""
        async with project.applied(one_skill(_STEPS, skill=_SKILL, agent=agent, grants=grants)) as platform:
            yield Programs(platform)

    return applied
