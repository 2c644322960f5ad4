import asyncio
import uuid

import psutil
import pytest

from agentsd.tools.sandbox.runner import Runner
from agentsd.tools.sandbox.supervised import Limits
from tests.support.sandbox import eventually, wait_for
from tests.support.skills import one_skill, run_skill

each_way = pytest.mark.parametrize("sandbox", ["isolated", "none"])


class Stray:
    """A process that leaves its session, under a name by which the test finds it."""

    def __init__(self):
        self.name = f"stray-{uuid.uuid4().hex}"
        self.command = f"(setsid bash -c 'echo > $HOME/up; exec -a {self.name} sleep 300' &)"
        self.command += "; until [ -e $HOME/up ]; do sleep 0.01; done"

    def alive(self):
        return any(self.name in " ".join(it.info["cmdline"] or ()) for it in psutil.process_iter(["cmdline"]))


@each_way
async def test_each_limit_gives_a_result_that_names_it(programs, project, sandbox):
    async with programs(sandbox=sandbox) as sh:
        runner = sh.platform.core.shared(Runner)
        runner.limits = Limits(memory=128 << 20, processes=20, file=1000, output=10, printed=1 << 20)
        assert await sh("sleep 300", timeout=0.2) == {
            "exit_code": 124,
            "stdout": "",
            "stderr": "[stopped: it timed out after 0.2 seconds]\n",
        }
        assert (await sh("printf 0123456789abcdef"))["stdout"] == "01234\n[6 bytes of output are left out]\nbcdef"
        assert "printed more than 1 MiB" in (await sh("yes"))["stderr"]
        assert "more than 20 processes" in (await sh("for i in {1..30}; do sleep 300 & done; wait"))["stderr"]
        assert (await sh("head -c 2000 /dev/zero > big"))["exit_code"]
        assert (project.root / "work/big").stat().st_size == 1000
        assert (await sh(code="try: bytearray(200 << 20)\nexcept MemoryError: print('no')"))["stdout"] == "no\n"
        together = "import os, time\nos.fork(); os.fork()\nheld = b'x' * (50 << 20)\ntime.sleep(300)"
        assert "more than 128 MiB of memory" in (await sh(code=together))["stderr"]
        assert "at most 3600 seconds" in (await sh.run(command="true", timeout="2h")).error


@each_way
async def test_all_that_it_started_ends_with_the_call_or_its_cancellation(programs, sandbox):
    stray = Stray()
    async with programs(sandbox=sandbox) as sh:
        assert (await sh(stray.command))["exit_code"] == 0
        assert not stray.alive()
        running = asyncio.create_task(sh.run(command=f"{stray.command}; sleep 300", timeout=300))
        await eventually(stray.alive)
        await sh.platform.runs.cancel((await sh.platform.runs.list())[0].id)
        assert (await running).status == "cancelled"
        await eventually(lambda: not stray.alive())


@each_way
async def test_all_that_it_started_ends_when_the_platform_is_killed(programs, project, sandbox):
    stray = Stray()
    project.write("work/job.sh", f"{stray.command}; sleep 300")
    steps = "go: {tool: shell.run, with: {command: bash job.sh, timeout: 5m}}"
    grants = f"[{{allow: shell.run, sandbox: {sandbox}}}]"
    async with project.applied(one_skill(steps, agent="workspace: work", grants=grants)):
        pass
    process = project.spawn("run", "a", "--skill", "s")
    wait_for(stray.alive)
    process.kill()
    wait_for(lambda: not stray.alive())


async def test_without_bubblewrap_only_python_runs_and_is_still_confined(programs, project, tmp_path, monkeypatch):
    project.write(".env", "A=marker-0b1d5e")
    project.write("data.txt", "41")
    (project.root / "out").symlink_to(project.root / ".env")
    monkeypatch.setenv("PATH", str(tmp_path))
    async with programs(".") as sh:
        assert "no sandbox, since bubblewrap is not installed" in (await sh.run(command="true")).error
        code = "n = int(open('data.txt').read()) + int(stdin)\nopen('sum.txt', 'w').write(str(n))\nprint(n)"
        assert await sh(code=code, stdin="1") == {"exit_code": 0, "stdout": "42\n", "stderr": ""}
        assert (project.root / "sum.txt").read_text() == "42"
        for code in ("open('.env')", "open('out').read()", "open('platform.yaml', 'w').write('x')", "'x' * 2**31"):
            assert (await sh(code=code))["exit_code"] == 1, code
        assert not (project.root / "platform.yaml").exists()
        assert (await sh(code="while True: pass", timeout=0.5))["exit_code"] == 124


async def test_an_unconfined_program_needs_no_bubblewrap_and_gets_no_secrets(programs, tmp_path, monkeypatch):
    monkeypatch.setenv("SOME_TOKEN", "marker-0b1d5e")
    monkeypatch.setenv("PATH", str(tmp_path))
    async with programs(sandbox="none") as sh:
        result = await sh(f"echo x > {tmp_path}/outside; /usr/bin/env")
    assert (tmp_path / "outside").exists()
    assert "HOME=" in result["stdout"] and "SOME_TOKEN" not in result["stdout"]


@pytest.mark.parametrize("limit", ["step", "budget"])
async def test_a_shorter_timeout_or_time_budget_gives_the_result_and_keeps_the_changes(project, programs, limit):
    step = "x: {tool: shell.run, with: {command: 'echo so far | tee made; sleep 600', timeout: 10m}%s}"
    run = await run_skill(
        project,
        step % (", timeout: 3s" * (limit == "step")),
        skill='output: "{{ steps.x }}"',
        agent="workspace: work\n" + "budget: {time: 3s}" * (limit == "budget"),
    )
    assert run.status == "succeeded", run.error or run.waits
    assert (run.output["exit_code"], run.output["stdout"]) == (124, "so far\n")
    assert (project.root / "work/made").read_text() == "so far\n"
