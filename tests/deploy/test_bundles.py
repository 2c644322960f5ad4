"""What `platform deploy` writes, and what it refuses to."""

import io
import subprocess
import tomllib
import zipfile
from pathlib import Path

import kubernetes_validate
import pytest
from hypothesis import given
from hypothesis import strategies as st

from agentsd.contracts.errors import AgentsdError, Conflict
from agentsd.reconciler.project import Project
from agentsd.service.deploy.bundle import write_bundle
from agentsd.service.deploy.options import Options
from agentsd.service.deploy.placing import File, place
from tests.support.bundles import IMAGE, READERS, compose_config, instructions, kubernetes_objects, output
from tests.support.machine import program

ENGINE = "temporal://temporal.example.com:7233/shop?takeover=30s"
PLAIN = "{kind: Agent, name: a}"
PROGRAMMER = "{kind: Agent, name: a, grants: [{allow: shell.run}]}"


def write(project, target="compose", force=False, **options):
    options |= {"image": IMAGE} if target == "kubernetes" and "image" not in options else {}
    bundle = write_bundle(Project(project.root), Options(target, **options), force=force)
    return bundle, Path(bundle.folder)


@pytest.mark.parametrize("engine", [None, ENGINE])
def test_compose_accepts_its_file_and_loosens_only_what_runs_programs(project, engine):
    program("docker-compose")
    project.manifests(PROGRAMMER)
    bundle, folder = write(project, engine=engine, name="no", sandbox="bubblewrap")
    (folder / ".env").write_text("PLATFORM_TOKEN=abc")
    services = compose_config(folder)["services"]

    assert list(services) == ["server", "worker"][: 1 + bool(engine)]
    assert [name for name, it in services.items() if "seccomp=unconfined" in it["security_opt"]] == [*services][-1:]
    assert all(it["read_only"] and it["environment"] == {"PLATFORM_TOKEN": "abc"} for it in services.values())
    assert services["server"]["ports"][0]["host_ip"] == "127.0.0.1"
    assert "bubblewrap" in instructions(folder)["RUN"][0] and "seccomp" in bundle.notes[0]


@pytest.mark.parametrize("target", ["docker", "compose", "kubernetes", "systemd"])
def test_a_grant_alone_never_loosens_the_host(project, target):
    def written(**options):
        bundle, folder = write(project, target, **options)
        text = "".join((folder / name).read_text() for name in bundle.files)
        is_loose = "RestrictNamespaces=yes" not in text if target == "systemd" else "unconfined" in text.lower()
        return is_loose, " ".join(bundle.notes)

    project.manifests(PROGRAMMER)
    with pytest.raises(AgentsdError, match=r"shell\.run.*--sandbox bubblewrap, which turns off.*--sandbox monty"):
        write(project, target)
    assert not (project.root / "deploy").exists()
    assert written(sandbox="monty") == (False, "Without bubblewrap, calls of shell.run are refused.")
    assert written(sandbox="bubblewrap")[0]

    project.manifests(PROGRAMMER.replace("shell.run", "code.execute"))
    is_loose, notes = written()
    assert not is_loose and "uses Monty" in notes


def test_fly_has_bubblewrap_without_being_asked(project):
    project.manifests(PROGRAMMER)
    bundle, folder = write(project, "fly")
    assert "bubblewrap" in instructions(folder)["RUN"][0] and not bundle.notes


@pytest.mark.parametrize("sandbox", ["monty", "bubblewrap"])
def test_kubernetes_objects_fit_the_schemas_and_the_tag_follows_the_content(project, sandbox):
    def image():
        objects = kubernetes_objects(write(project, "kubernetes", engine=ENGINE, workers=3, sandbox=sandbox)[1])
        return objects, objects["Deployment"]["spec"]["template"]["spec"]["containers"][0]["image"]

    program("kubectl")
    project.manifests(PROGRAMMER)
    objects, first = image()
    for it in objects.values():
        kubernetes_validate.validate(it, "1.33", strict=True)
    server, workers = objects["StatefulSet"]["spec"], objects["Deployment"]["spec"]
    assert (server["replicas"], workers["replicas"]) == (1, 3)
    assert objects["Service"]["spec"]["selector"] == server["selector"]["matchLabels"]
    assert server["selector"] != workers["selector"]
    assert ("Unconfined" in str(workers), "Unconfined" in str(server)) == (sandbox == "bubblewrap", False)

    folder = project.root / "deploy/kubernetes"
    assert first == f"{IMAGE}:{(folder / '.build/tag').read_text()}" == image()[1]
    with (folder / "Dockerfile").open("a") as file:
        file.write("ENV TZ=UTC\n")
    assert image()[1] != first


def test_fly_never_stops_the_server_and_gives_only_it_the_volume(project):
    project.manifests(PLAIN)
    bundle, folder = write(project, "fly", engine=ENGINE, workers=4, region="fra")
    app = tomllib.loads((folder / "fly.toml").read_text())
    assert (app["primary_region"], app["http_service"]["auto_stop_machines"]) == ("fra", "off")
    assert app["mounts"][0]["processes"] == app["http_service"]["processes"] == ["server"]
    assert bundle.steps[-2:] == ["fly deploy --ha=false", "fly scale count worker=4"]


@pytest.mark.parametrize("target", ["docker", "systemd"])
def test_the_scripts_pass_shellcheck_and_ask_for_the_secrets(project, target):
    shellcheck = program("shellcheck")
    project.manifests(PROGRAMMER)
    [script] = write(project, target, engine=ENGINE, label=("gpu",), sandbox="bubblewrap")[1].glob("*.sh")
    output(shellcheck, script, cwd="/")
    if target == "docker":
        refused = subprocess.run([script], capture_output=True, text=True)
        assert refused.returncode == 1 and "copy .env.example" in refused.stderr


def test_a_bundle_holds_no_secret_no_state_and_nothing_unasked(project, monkeypatch):
    project.manifests("""
        {kind: Agent, name: a, instructions: {file: prompts/a.md}}
        ---
        {kind: Model, name: default, model: openai/gpt-4o, secret: MODEL_KEY}
        ---
        {kind: Toolset, name: m, mcp: {command: python, args: [servers/m/main.py, key.pem]}, secrets: [MCP_KEY]}
        ---
        {kind: Knowledge, name: k, files: ["**/*.md", "**/*.txt"], recall: {embedding: false}}
    """)
    project.write("platform.yaml", "{alerts: [{secret: ALERT_URL}], environments: {other: {state: data/state}}}")
    wanted = ["prompts/a.md", "servers/m/main.py", "servers/m/more.py", "data/table.csv"]
    for path in wanted:
        project.write(path, "Text")
    for path in (
        ".env",
        "key.pem",
        ".platform/token",
        "servers/m/key.json",
        "data/.env",
        "data/prod.env",
        "data/state/token",
    ):
        project.write(path, "MODEL_KEY=do-not-leak")
    (project.root / "data/link").symlink_to("../.env")
    monkeypatch.setenv("MCP_KEY", "do-not-leak")

    for target in READERS:  # each would carry the others' copies if they counted as documents
        bundle, folder = write(project, target, include=("data",))
        assert bundle.carried == sorted(["agents.d/main.yaml", "platform.yaml", *wanted])
        assert bundle.secrets == ["PLATFORM_TOKEN", "ALERT_URL", "MCP_KEY", "MODEL_KEY"]
        assert all(f"\n{name}=\n" in (folder / ".env.example").read_text() for name in bundle.secrets)
        for content in (path.read_bytes() for path in folder.rglob("*") if path.is_file()):
            assert b"do-not-leak" not in content and bytes(project.root) not in content
    (folder / ".env").write_text("PLATFORM_TOKEN=abc")
    project.commit()
    assert not [it for it in project.git("ls-files", "deploy").split() if it.endswith(".env") or ".build" in it]
    ignored = [it for it in (folder / ".dockerignore").read_text().splitlines() if it[0] != "#"]
    assert ignored == ["*", *(f"!{it.split()[0]}" for it in instructions(folder)["COPY"])]


def test_it_installs_what_the_manifests_need_and_says_what_it_cannot(project):
    project.manifests("""
        {kind: Agent, name: a, model: anthropic/claude-sonnet-4-5, workspace: /srv/a, grants: [{allow: documents.read}]}
        ---
        {kind: Model, name: default, model: openai/x, base_url: "http://localhost:8080/v1"}
        ---
        {kind: Model, name: vectors, model: local/Xenova/all-MiniLM-L6-v2, default_for: [embedding]}
        ---
        {kind: Toolset, name: db, postgres: {secret: DATABASE_URL}, worker: inside}
        ---
        {kind: Toolset, name: files, mcp: {command: npx, args: [some-server]}}
        ---
        {kind: Toolset, name: clock, mcp: {command: uvx, args: [another-server]}}
        ---
        {kind: Toolset, name: odd, mcp: {command: ruby}}
    """)
    project.write("requirements.txt", "rich\n")
    bundle, folder = write(project, workers=1, extra=("otel",))
    packages = folder / ".build/packages"
    [wheel] = packages.glob("*.whl")

    assert (packages / "agentsd.pip").read_text().splitlines()[-2:] == [
        f"./{wheel.name}[documents,local,otel,postgres,temporal]",
        "uv",
    ]
    pinned = {line.partition("==")[0] for line in (packages / "pins.pip").read_text().split()}
    assert {"duckdb", "psycopg-binary", "temporalio"} <= pinned and not {"agentsd", "pytest", "ddgs"} & pinned
    assert (packages / "project.pip").read_text() == "rich\n"
    assert (
        "agentsd/service/deploy/templates/Dockerfile.j2" in zipfile.ZipFile(io.BytesIO(wheel.read_bytes())).namelist()
    )
    assert "nodejs" in instructions(folder)["RUN"][0] and "bubblewrap" not in instructions(folder)["RUN"][0]
    assert [it for it in (folder / ".env.example").read_text().split() if it.endswith("API_KEY=")] == [
        "#ANTHROPIC_API_KEY="
    ]
    for note, subject in zip(
        bundle.notes, ["--include", "`ruby`", "Model/default", "/srv/a", "`inside`", "Temporal"], strict=True
    ):
        assert subject in note


def test_it_asks_where_the_bucket_is(project):
    project.manifests("{kind: Agent, name: a, grants: [{allow: s3.get}]}")
    assert "\n#S3_BUCKET=\n#S3_ENDPOINT_URL=\n#AWS_REGION=\n" in (write(project)[1] / ".env.example").read_text()


def test_edits_are_kept_until_they_are_in_the_way_and_then_never_lost(project):
    project.manifests(PLAIN)
    first = project.cli("deploy", "compose", "--json").json
    folder = Path(first["folder"])
    assert folder == project.root / "deploy/compose" and set(first["files"].values()) == {"written"}
    assert not (project.root / ".platform").exists()
    edited = (folder / "compose.yaml").read_text() + "# mine\n"
    (folder / "compose.yaml").write_text(edited)

    assert "kept, with your edits" in project.cli("deploy", "compose").stdout
    dockerfile = (folder / "Dockerfile").read_text()
    with pytest.raises(Conflict, match=r"compose\.yaml; add --force"):
        write(project, port=9000)
    assert ((folder / "compose.yaml").read_text(), (folder / "Dockerfile").read_text()) == (edited, dockerfile)

    assert write(project, port=9000, force=True)[0].files["compose.yaml"] == "replaced"
    assert (folder / "compose.yaml~").read_text() == edited and "9000" in (folder / "compose.yaml").read_text()
    assert "platform deploy compose --port 9000\n" in (folder / "README").read_text()

    (folder / "compose.yaml").write_text("# again\n")
    write(project, force=True)
    assert [(folder / f"compose.yaml{it}").read_text() for it in ("~", "~~")] == ["# again\n", edited]


_VERSIONS = st.dictionaries(st.sampled_from(["a", "b/c", "b/d"]), st.sampled_from([b"1", b"2"]))


@given(st.lists(_VERSIONS, min_size=1, max_size=4))
def test_a_folder_that_nobody_edits_holds_just_the_last_version(tmp_path_factory, versions):
    folder = tmp_path_factory.mktemp("placed")
    for version in versions:
        place({name: File(content) for name, content in version.items()}, folder, force=False)
    assert {str(it.relative_to(folder)): it.read_bytes() for it in folder.rglob("[!.]*") if it.is_file()} == version


@pytest.mark.parametrize(
    ("target", "options", "message"),
    [
        ("fly", {"workers": 2}, "--workers needs --engine"),
        ("docker", {"engine": "temporal://localhost:7233"}, "the container itself"),
        ("docker", {"engine": "temporal://host:7233 --watch"}, "expected temporal://"),
        ("docker", {"engine": "temporal://host:port"}, "not valid"),
        ("docker", {"name": "My App"}, "--name: expected"),
        ("docker", {"label": ("gpu",)}, "--label needs --workers"),
        ("docker", {"extra": ("postgress",)}, "postgres"),
        ("docker", {"include": (".env",)}, "nothing to carry"),
        ("docker", {"include": ("../project",)}, "nothing to carry"),
        ("docker", {"out": "."}, "a folder of its own"),
        ("docker", {"out": "agents.d/bundle"}, "a folder of its own"),
        ("kubernetes", {"image": None}, "needs --image"),
        ("kubernetes", {"image": "shop"}, "REGISTRY/NAME"),
    ],
)
def test_what_could_not_work_is_refused_before_anything_is_written(project, monkeypatch, target, options, message):
    project.manifests(PLAIN)
    project.write(".env", "A=b")
    monkeypatch.chdir(project.root)
    before = sorted(project.root.rglob("*"))
    with pytest.raises(AgentsdError, match=message):
        write(project, target, **options)
    assert sorted(project.root.rglob("*")) == before


def test_a_project_that_is_empty_or_keeps_its_state_elsewhere_is_refused(project):
    with pytest.raises(AgentsdError, match="no manifests"):
        write(project)
    project.manifests(PLAIN)
    project.write("platform.yaml", "environments: {default: {state: ../state}}")
    with pytest.raises(AgentsdError, match="would not be on the volume"):
        write(project)
