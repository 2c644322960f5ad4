"""Each bundle's own commands, run for real on the agentsd that it carries."""

import compileall
import os
import subprocess
from contextlib import closing

import httpx
import pytest

from agentsd.reconciler.project import Project
from agentsd.service.deploy.bundle import write_bundle
from agentsd.service.deploy.options import Options
from agentsd.service.platform import GRACE
from tests.support.bundles import IMAGE, READERS, Service, compose_config, instructions, output
from tests.support.machine import HAS_ROOT, PIP_OFFLINE, Machine, on_loopback, program, python_without_agentsd
from tests.support.ports import free_ports
from tests.support.sandbox import PATIENCE, Sandbox

TOKEN = "a-token-of-this-test"
MANIFESTS = """
    kind: Agent
    name: a
    workspace: work
    skills: [visit]
    grants: [{allow: [t.*, fs.write]}]
    ---
    kind: Skill
    name: visit
    steps:
      who: {tool: t.who}
      note: {tool: fs.write, with: {path: note.txt, content: "{{ vars.stage }}"}}
    output: {who: "{{ steps.who }}", stage: "{{ vars.stage }}"}
    ---
    {kind: Toolset, name: t, python: tools/t.py, secrets: [SHOP_KEY]}
"""
TOOLS = """
    import os, sys
    import agentsd

    @agentsd.tool(effect="read")
    def who(context: agentsd.ToolContext) -> dict:
        key = context.secret("SHOP_KEY")[::-1]
        return {"user": os.getuid(), "code": agentsd.__file__, "key": key, "is_worker": "worker" in sys.argv}
"""
SETTINGS = """
    vars: {stage: dev}
    environments: {prod: {server: "https://agents.example.com", state: var/prod, vars: {stage: prod}}}
"""


def write(project, target, **options):
    options |= {"image": IMAGE} if target == "kubernetes" else {}
    folder = project.root.parent / "bundle"
    write_bundle(Project(project.root, "prod"), Options(target, name="shop", out=str(folder), **options))
    (folder / ".env").write_text(
        (folder / ".env.example").read_text().replace("TOKEN=", f"TOKEN={TOKEN}").replace("SHOP_KEY=", "SHOP_KEY=abc")
    )
    return folder


def fill(project):
    project.manifests(MANIFESTS)
    project.write("tools/t.py", TOOLS)
    project.write("platform.yaml", SETTINGS)
    return project


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    """The Dockerfile's own line installs the bundle's wheel, at its pins, with no index to take anything from."""
    top = tmp_path_factory.mktemp("image")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(top))
        folder = write(fill(Sandbox(top / "project")), "compose", workers=1)
    made, image = python_without_agentsd(top / "venv"), instructions(folder)
    [line] = (it for it in image["RUN"] if "pip install" in it)
    source, place = image["COPY"][0].split()
    env = PIP_OFFLINE | {"PATH": f"{made}/bin:{os.defpath}", "PIP_COMPILE": "0"}
    subprocess.run(line.replace(place, str(folder / source)), shell=True, env=env, check=True)
    assert (made / "bin/platform").exists()
    return made


@pytest.fixture(scope="module")
def image(request):
    """A machine cannot write to it, and would compile the source at each start."""
    program("bwrap")
    python = request.getfixturevalue("python")
    for package in python.glob("lib/*/site-packages/agentsd*"):
        compileall.compile_dir(package, quiet=2)
    return python


@pytest.fixture
def machine(project, image, tmp_path):
    fill(project)
    with closing(Machine(tmp_path / "machine", image)) as made:
        yield made


def start(machine, service, places=()):
    assert service.grace > GRACE
    assert isinstance(service.check, list) or "0.0.0.0" in service.command, "the check comes from outside"
    command = on_loopback(service.command, dict(places))
    return machine.spawn(command, user=service.user, **service.place)


def serving(machine, service, places=()):
    started = start(machine, service, places)
    started.until(lambda: "serving revision" in started.log)
    started.until(lambda: service.healthy(machine))
    return started


def call(port, method, path, **body):
    headers, url = {"Authorization": f"Bearer {TOKEN}"}, f"http://127.0.0.1:{port}/api/v1{path}"
    return httpx.request(method, url, json=body or None, headers=headers, trust_env=False, timeout=PATIENCE).json()


def visit(port):
    run = call(port, "POST", "/runs", agent="a", skill="visit", wait=True)
    assert run["status"] == "succeeded", run
    return run


@pytest.mark.parametrize("target", READERS)
def test_a_bundle_starts_applies_runs_and_stops_without_root(project, machine, target):
    port = free_ports(1)
    [service] = READERS[target](write(project, target, port=port), machine)
    assert target == "systemd" or not service.healthy(machine)  # systemd's check waits
    server = serving(machine, service)

    seen = visit(port)["output"]
    assert seen["stage"] == "prod" and seen["who"]["key"] == "cba"
    assert seen["who"]["user"] != 0 and "/venv/" in seen["who"]["code"]
    assert server.stop() == 0
    [volume] = service.place["mounts"].values()
    assert (volume / "project/var/prod/state.duckdb").exists()
    assert (volume / "project/work/note.txt").read_text() == "prod"
    if target == "fly" and HAS_ROOT:
        assert {it.lstat().st_uid for it in (volume, *volume.rglob("*"))} == {10001}


def test_a_later_deployment_keeps_the_state_and_applies_nothing(project, machine):
    port, old = free_ports(1), project.write("agents.d/old.yaml", "{kind: Agent, name: old}")
    [service] = READERS["compose"](write(project, "compose", port=port), machine)
    tokenless = start(machine, service._replace(place=service.place | {"env": {"PLATFORM_TOKEN": ""}}))
    assert tokenless.wait() == 1 and "PLATFORM_TOKEN is not set" in tokenless.log
    server = serving(machine, service)
    first = visit(port)
    assert server.stop() == 0

    old.unlink()
    project.manifests(MANIFESTS.replace("fs.write]", "fs.write, http.post]"))
    write(project, "compose", port=port)
    server = serving(machine, service)
    assert "differ from revision 1, which stays" in server.log
    assert call(port, "GET", f"/runs/{first['id']}")["status"] == "succeeded"
    assert "http.post" not in call(port, "GET", "/agents/a")["tools"]
    assert not (machine.folder / "data/project/agents.d/old.yaml").exists()

    project.cli("--env", "prod", "--server", f"http://127.0.0.1:{port}", "apply", "-y", env={"PLATFORM_TOKEN": TOKEN})
    assert "http.post" in call(port, "GET", "/agents/a")["tools"]


def test_an_installed_agentsd_carries_the_same_wheel_as_its_checkout(project, python, monkeypatch):
    [ours] = write(fill(project), "docker").glob(".build/packages/*.whl")
    monkeypatch.delenv("PYTHONPATH", raising=False)
    output(python / "bin/platform", "deploy", "docker", cwd=project.root)
    assert (project.root / "deploy/docker/.build/packages" / ours.name).read_bytes() == ours.read_bytes()


def run_on_a_worker(machine, services, port, places):
    """The worker starts first, as it may on any host."""
    for_server, for_worker = services
    worker, server = start(machine, for_worker, places), serving(machine, for_server, places)
    worker.until(lambda: for_worker.healthy(machine))
    who = visit(port)["output"]["who"]
    assert who["is_worker"] and who["user"] != 0 and who["key"] == "cba"
    assert (worker.stop(), server.stop()) == (0, 0)
    [volume] = for_server.place["mounts"].values()
    assert (volume / "project/work/note.txt").read_text() == "prod"


@pytest.mark.parametrize(
    ("target", "server"),
    [
        ("docker", "http://agentsd-shop:PORT"),
        ("fly", "https://shop.fly.dev"),
        ("systemd", "http://127.0.0.1:PORT"),
        ("kubernetes", "http://shop:PORT"),
    ],
)
def test_a_bundles_worker_executes_its_servers_runs(project, machine, temporal, target, server):
    port, engine = free_ports(2), "temporal://temporal.test:7233"
    services = list(READERS[target](write(project, target, port=port, engine=engine, workers=1), machine))
    server = server.replace("PORT", str(port))
    assert server in services[1].command
    run_on_a_worker(machine, services, port, {engine: temporal.url, server: f"http://127.0.0.1:{port}"})


def test_compose_brings_a_temporal_for_its_workers(project, machine):
    port = free_ports(3)
    folder = write(project, "compose", port=port, workers=1)
    places = {"temporal:7233": f"127.0.0.1:{port + 2}", "7233": str(port + 2), "http://server": "http://127.0.0.1"}
    own = compose_config(folder)["services"]["temporal"]
    home = own["volumes"][0]["target"]
    place = {
        "mounts": {home: machine.volume("temporal")},
        "read_only": {"/image/temporal": program("temporal")},
        "env": {"PATH": "/image", "HOME": home, "USER": "temporal"},
    }
    check = on_loopback(own["healthcheck"]["test"][1:], places)
    service = Service(["temporal", *own["command"]], check, 60, 1000, place)
    start(machine, service, places).until(lambda: service.healthy(machine))
    run_on_a_worker(machine, READERS["compose"](folder, machine), port, places)
    assert (machine.folder / "temporal/temporal.db").exists()
