"""Writes a bundle: a folder with all that it takes to run the project on one kind of host."""

import hashlib
import os
import re
import sys
from collections.abc import Collection
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined
from msgspec import Struct

from agentsd.contracts.errors import InvalidInput, unknown
from agentsd.manifests.files import FOLDERS, PACKS_FOLDER
from agentsd.manifests.settings import DEFAULT_ENVIRONMENT
from agentsd.reconciler.project import Project
from agentsd.service.deploy.background import STOP_SECONDS
from agentsd.service.deploy.cargo import REQUIREMENTS, cargo
from agentsd.service.deploy.confinement import uses_bubblewrap
from agentsd.service.deploy.needs import Needs, leads_out
from agentsd.service.deploy.notes import NODE, UV, notes_on
from agentsd.service.deploy.options import MAX_NAME, Options
from agentsd.service.deploy.placing import File, Outcome, place
from agentsd.service.deploy.start import USER_ID
from agentsd.service.deploy.wheel import Release

BUILD = ".build"
"""The part that is made anew each time. It is hidden so that no Knowledge takes its copies for documents."""

_IMAGE = ("Dockerfile", ".dockerignore")
_FILES = {
    "docker": (*_IMAGE, "run.sh"),
    "compose": (*_IMAGE, "compose.yaml"),
    "fly": (*_IMAGE, "fly.toml"),
    "systemd": ("install.sh", "server.service"),
    "kubernetes": (*_IMAGE, "kustomization.yaml", "server.yaml"),
}
_WORKER_FILES = {"systemd": ("worker.service",), "kubernetes": ("workers.yaml",)}
_OWN_TEMPORAL = "temporal://temporal:7233"


class Bundle(Struct, frozen=True):
    folder: str
    files: dict[str, Outcome]
    carried: list[str]
    """The project's files."""
    extras: dict[str, str]
    secrets: list[str]
    notes: list[str]
    """What the bundle cannot settle, or does at a price."""
    steps: list[str]
    """The commands that deploy it, from its folder."""


def write_bundle(project: Project, options: Options, *, force: bool = False) -> Bundle:
    """It runs none of the project's code, reads no secret and contacts nothing."""
    revision, release = project.compile().revision, Release.running()
    if leads_out(os.path.relpath(project.state, project.root)):
        raise InvalidInput(f"the state {project.state} would not be on the volume; set a `state` within the project")
    named = None if project.environment == DEFAULT_ENVIRONMENT else project.environment
    folder = _folder(project, options, named)
    needs = Needs(revision)
    extras, carried = _extras(needs, options, release), cargo(project, needs.servers.values(), options.include)
    programs = {it.command or "" for it in needs.servers.values()}

    build = _packages(release, extras, project.root / REQUIREMENTS, uv=bool(programs & UV))
    build |= {f"project/{path}": file for path, file in carried.items()}

    loader = PackageLoader("agentsd.service.deploy")
    templates = Environment(
        loader=loader, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True, keep_trailing_newline=True
    )
    templates.globals |= {
        "options": options,
        "target": options.target,
        "port": options.port,
        "workers": options.worker_count,
        "name": options.name or _name(project, named),
        "engine": options.engine or (_OWN_TEMPORAL if options.workers else None),
        "environment": project.environment,
        "named": named,
        "command": options.command(named),
        "needs": needs,
        "bubblewrap": uses_bubblewrap(needs, options),
        "node": bool(programs & NODE),
        "python": f"{sys.version_info.major}.{sys.version_info.minor}",
        "stop": STOP_SECONDS,
        "user": USER_ID,
    }

    def render(name: str, **values: str) -> File:
        text = templates.get_template(f"{name.lstrip('.')}.j2").render(values)
        return File(text.encode(), name.endswith(".sh"))

    names = [*_FILES[options.target], ".env.example", ".gitignore", "README"]
    names += _WORKER_FILES.get(options.target, ()) if options.worker_count else ()
    outcomes = place({name: render(name) for name in names}, folder, force=force)
    if options.image:
        tag = _tag(build | {name: File.read(folder / name) for name in _IMAGE})
        build |= {"tag": File(tag.encode()), "image/kustomization.yaml": render("image.yaml", tag=tag)}
    place(build, folder / BUILD, force=True)
    notes = list(notes_on(needs, options, carried, has_requirements=(project.root / REQUIREMENTS).is_file()))
    steps = render("steps").content.decode().splitlines()
    return Bundle(str(folder), outcomes, list(carried), extras, ["PLATFORM_TOKEN", *needs.secrets], notes, steps)


def _folder(project: Project, options: Options, environment: str | None) -> Path:
    usual = project.root / "deploy" / "-".join(filter(None, (options.target, environment)))
    folder = Path(options.out).resolve() if options.out else usual
    taken = (project.state, *(project.root / it for it in (*FOLDERS, PACKS_FOLDER)))
    if project.root.is_relative_to(folder) or any(map(folder.is_relative_to, taken)):
        raise InvalidInput(f"--out: a bundle needs a folder of its own, apart from manifests and state, as {usual} is")
    return folder


def _name(project: Project, environment: str | None) -> str:
    ending = f"-{environment}"[: MAX_NAME // 2] if environment else ""
    start = re.sub("^[^a-z]+", "", project.root.name.lower()) or "agents"
    return "-".join(re.findall("[a-z0-9]+", start[: MAX_NAME - len(ending)] + ending))


def _extras(needs: Needs, options: Options, release: Release) -> dict[str, str]:
    if wrong := next((it for it in options.extra if it not in release.extras), None):
        raise InvalidInput(unknown("extra", wrong, release.extras))
    engine = {"temporal": "the engine"} if options.on_temporal else {}
    return dict(sorted((dict.fromkeys(options.extra, "--extra") | needs.extras | engine).items()))


def _packages(release: Release, extras: Collection[str], own: Path, *, uv: bool) -> dict[str, File]:
    """What `pip install --requirement agentsd.pip` needs. `own` is the project's list, if it has one."""
    wanted = [f"./{release.file_name}" + f"[{','.join(extras)}]" * bool(extras), *["uv"] * uv]
    lists = {
        "agentsd.pip": ["--constraint pins.pip", "--requirement project.pip", *wanted],
        "pins.pip": [f"{name}=={version}" for name, version in release.pins(extras).items()],
    }
    files = {name: "".join(f"{line}\n" for line in lines).encode() for name, lines in lists.items()}
    files |= {"project.pip": own.read_bytes() if own.is_file() else b"", release.file_name: release.wheel()}
    return {f"packages/{name}": File(content) for name, content in files.items()}


def _tag(files: dict[str, File]) -> str:
    """An image's tag is a hash of what it is built from, so a cluster pulls it exactly when it has changed."""
    parts = sorted((name, hashlib.sha256(it.content).digest(), it.executable) for name, it in files.items())
    return f"h{hashlib.sha256(repr(parts).encode()).hexdigest()[:16]}"
