import asyncio
import os
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from agentsd.store.vault_key import key_file, make_key
from agentsd.tools.sandbox import bubblewrap, proxy, stage
from agentsd.tools.sandbox.runner import Program, Runner
from agentsd.tools.territory import Territory
from tests.tools.calling import Context

MARKER = "marker-0b1d5e"


def files(root):
    found = (path for path in root.rglob("*") if ".platform" not in path.parts and not path.is_dir())
    return {str(it.relative_to(root)): it.readlink() if it.is_symlink() else it.read_text() for it in found}


async def test_a_program_works_in_the_workspace(programs, project):
    for name in ("old.txt", "gone/a.txt", "edit.txt", "was-file", "was-folder/a"):
        project.write(f"work/{name}", "one\n")
    async with programs() as sh:
        script = """
            cat > in.txt; mv old.txt new.txt; rm -r gone was-*; echo two >> edit.txt; sed -i s/one/1/ edit.txt
            mkdir -p a/b was-file; echo é > a/b/c; echo f > was-folder; ln -s ../new.txt a/link; chmod 4755 new.txt
            echo 'X = 7' > mine.py; echo out; echo err >&2; exit 3
        """
        assert await sh(script, stdin="fed") == {"exit_code": 3, "stdout": "out\n", "stderr": "err\n"}
        result = await sh(code="import mine, sys\nprint(mine.X, sys.stdin.read())\n1 / 0", stdin="é")
    assert (result["exit_code"], result["stdout"]) == (1, "7 é\n") and "ZeroDivisionError" in result["stderr"]
    assert files(project.root / "work") == {
        "in.txt": "fed",
        "new.txt": "one\n",
        "edit.txt": "1\ntwo\n",
        "a/b/c": "é\n",
        "was-folder": "f\n",
        "a/link": Path("../new.txt"),
        "mine.py": "X = 7\n",
    }
    assert (project.root / "work/new.txt").stat().st_mode & 0o7777 == 0o755
    assert not list(project.root.glob(".platform/scratch-*"))


@pytest.mark.parametrize("workspace", [".", "..", None])
async def test_nothing_private_can_be_read(programs, project, tmp_path, monkeypatch, workspace):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    monkeypatch.setenv("SOME_TOKEN", MARKER)
    make_key()
    for name in ("real-env", ".git/config", "deep/er/.env.local", "deep/.git/HEAD", "agents.d/.env", ".platform/x"):
        project.write(name, f"A={MARKER}")
    (project.root / ".env").symlink_to("real-env")
    (project.root / "alias").hardlink_to(project.root / "real-env")
    (project.root / "pointer").symlink_to(".git/config")
    async with programs(workspace) as sh:
        result = await sh(f"echo seen > note; grep -R '' {tmp_path}; cat /proc/*/environ /proc/*/cmdline; ls /etc")
    assert "note:seen" in result["stdout"]
    for secret in (MARKER, key_file().read_text().strip(), "state.duckdb", "shadow", "pytest\0"):
        assert secret not in result["stdout"] + result["stderr"]


async def test_manifests_and_code_cannot_be_changed_nor_anything_trusted_planted(programs, project, tmp_path):
    project.tools("@tool\ndef f() -> int:\n    return 1")
    project.write("texts/prompt.md", "Be good.")
    project.write("notes.txt", "mine")
    project.write("repo/.git/config", "")
    (project.root / "prompts").symlink_to("texts")
    project.write("agents.d/b.yaml", "{kind: Agent, name: b, instructions: {file: prompts/prompt.md}}")
    (tmp_path / "outside").write_text("outside")
    (project.root / "shared").hardlink_to(tmp_path / "outside")
    attempts = [
        "echo x >> agents.d/main.yaml || echo x > agents.d/new.yaml || echo x > platform.lock || echo x > tools/t.py",
        "echo x > platform.yaml; mkdir skills.d; echo x > skills.d/s.yaml; echo x > tools/new.py; echo x > a.tool.py",
        "mv tools .env.moved; mkdir tools; echo x > tools/t.py",
        "mv tools .env.moved; ln -s repo tools",
        "rm prompts; mkdir prompts; echo x > prompts/prompt.md",
        "echo x > .env; mkdir -p .git/hooks repo/.git/hooks; echo x | tee .git/hooks/h repo/.git/hooks/h repo/.ENV",
        "mkdir .platform; echo x > .platform/token",
        "mv notes.txt .env",
        f"ln -s / up; ln -s .env peek; ln -s repo skills.d; ln -s repo/x/../.. later; ln -s {tmp_path} out",
        "ln agents.d/main.yaml twin && echo x > twin",
    ]
    async with programs(".") as sh:
        before = files(project.root)
        for attempt in attempts:
            result = await sh(attempt)
            assert result["exit_code"] and result["stderr"], attempt
            assert files(project.root) == before, attempt
        assert (await sh(f"echo inside > shared; echo x > {tmp_path}/outside"))["exit_code"] == 0
    assert ((project.root / "shared").read_text(), (tmp_path / "outside").read_text()) == ("inside\n", "outside")


@pytest.mark.parametrize(("sandbox", "reached"), [("isolated", []), ("network", []), ("host-network", ["port"])])
async def test_the_network_needs_a_grant_and_sockets_stay_closed(programs, project, monkeypatch, sandbox, reached):
    (project.root / "work").mkdir()
    monkeypatch.chdir(project.root / "work")
    with (
        socket.create_server(("127.0.0.1", 0)) as port,
        socket.create_server("file.sock", family=socket.AF_UNIX),
        socket.create_server(f"\0test-{os.getpid()}", family=socket.AF_UNIX) as abstract,
    ):
        places = {"port": port.getsockname(), "file": "file.sock"}
        if sandbox != "host-network" or tuple(map(int, os.uname().release.split(".")[:2])) >= (6, 12):
            places["abstract"] = abstract.getsockname()
        code = f"""if True:
            import socket
            for name, place in {places!r}.items():
                if not socket.socket(socket.AF_INET if name == "port" else socket.AF_UNIX).connect_ex(place):
                    print(name)
        """
        async with programs(sandbox=sandbox) as sh:
            result = await sh(code=code)
    assert (result["exit_code"], result["stdout"].split()) == (0, reached)


async def test_programs_that_run_at_once_lose_nothing_unsaid(programs, project):
    log = project.write("work/log", "")
    async with programs() as sh:
        meet = "echo {0} >> log; echo {0} > same; until [ $(wc -l < log) = 2 ]; do sleep 0.02; done"
        results = await asyncio.gather(sh(meet.format("a")), sh(meet.format("b")))
    assert sorted(log.read_text().split()) == ["a", "b"]
    assert sorted(result["stderr"].partition("\n")[0] for result in results) == [
        "",
        "[not kept: same: something else wrote it while the program ran]",
    ]


async def test_a_workspace_on_another_file_system_is_copied(programs, project, monkeypatch):
    with tempfile.TemporaryDirectory(dir="/dev/shm") as far:
        Path(far, "a").write_text("1\n")
        (project.root / "work").symlink_to(far)
        async with programs() as sh:
            assert (await sh("echo 2 >> a; echo 3 > b; ln -s a c"))["exit_code"] == 0
            assert files(Path(far)) == {"a": "1\n2\n", "b": "3\n", "c": Path("a")}
            monkeypatch.setattr(stage, "MAX_COPIED", 1)
            assert "same file system" in (await sh.run(command="true")).error


def test_a_project_among_the_system_folders_is_covered(programs, tmp_path, monkeypatch):
    monkeypatch.setattr(bubblewrap, "_SYSTEM", (*bubblewrap._SYSTEM, str(tmp_path)))
    for name in ("project/.env", "library"):
        (tmp_path / name).write_text(name)
    view = bubblewrap.View(Path("/"), {}, {tmp_path: tmp_path}, [tmp_path / "project"], network=False)
    command = bubblewrap.command(bubblewrap.find(), view, ["grep", "-rh", "", str(tmp_path)])
    assert subprocess.check_output(command, text=True) == "library\n"


async def test_whatever_a_program_leaves_behind_is_cleared(programs, project):
    code = "import os\nos.chdir('/tmp')\nfor _ in range(1500): os.mkdir('deep'); os.chdir('deep')"
    async with programs() as sh:
        assert (await sh(code=code))["exit_code"] == 0
        assert (await sh("mkdir -p a/b; echo x > a/b/c; mkfifo pipe; chmod 0 a/b a ."))["exit_code"] == 0
    assert files(project.root / "work") == {"a/b/c": "x\n"}
    assert not list(project.root.glob(".platform/scratch-*"))


async def test_a_program_has_a_user_and_cannot_change_the_hosts_devices(programs):
    async with programs() as sh:
        result = await sh("whoami; getent hosts localhost > /dev/null && stat -c %d:%i /dev/null")
    user, device = result["stdout"].split()
    host = Path("/dev/null").stat()
    assert user == "sandbox"
    assert host.st_uid != os.geteuid() or device != f"{host.st_dev}:{host.st_ino}"


async def test_further_folders_can_be_read_but_not_changed(programs, project):
    project.write("kit/run.sh", "echo ran")
    project.write("kit/.env", MARKER)
    context = Context(project.root / "work", territory=Territory(project.root, project.root / ".platform", (), ()))
    program = Program("shell", "ls -A $KIT; sh $KIT/run.sh; echo > $KIT/run.sh", "", 60, {"KIT": project.root / "kit"})
    async with programs() as sh:
        result = await sh.platform.core.shared(Runner).run(program, context)
    assert result["stdout"] == "run.sh\nran\n" and "Read-only file system" in result["stderr"]


async def test_the_proxy_leads_to_public_addresses_only(programs, monkeypatch):
    heard = []

    async def answer(request):
        heard.append((request.host.partition(":")[0], request.raw_path, await request.read()))
        return web.Response(body=b"x" * 3_000_000)

    monkeypatch.setattr(proxy, "is_public", lambda address: address == "127.0.0.2")
    async with RawTestServer(answer, host="127.0.0.2") as public, RawTestServer(answer) as private:
        code = f"""if True:
            import http.client, os, urllib.request
            print(len(urllib.request.urlopen("http://127.0.0.2:{public.port}/a?b", b"sent").read()))
            for host, port in {[("127.0.0.2", public.port), ("127.0.0.1", private.port), ("localhost", private.port)]}:
                for tunnel in False, True:
                    connection = http.client.HTTPConnection(os.environ["HTTPS_PROXY"].removeprefix("http://"))
                    if tunnel:
                        connection.set_tunnel(host, port)
                    try:
                        connection.request("GET", "/" if tunnel else f"http://{{host}}:{{port}}")
                        response = connection.getresponse()
                        print(len(response.read()) if response.status == 200 else response.reason)
                    except OSError as error:
                        print(error)
        """
        async with programs(sandbox="network") as sh:
            lines = (await sh(code=code))["stdout"].splitlines()
            plain = await sh("yes | head -1; ls /proc/self/fd | wc -l")
    assert lines[:3] == ["3000000"] * 3 and ["sandbox: host-network" in it for it in lines[3:]] == [True] * 4
    assert heard == [("127.0.0.2", "/a?b", b"sent"), *[("127.0.0.2", "/", b"")] * 2]
    assert plain == {"exit_code": 0, "stdout": "y\n4\n", "stderr": ""}
