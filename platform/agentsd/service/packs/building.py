"""Makes a pack of a project: the files that compiling it reads, and no others."""

from importlib.metadata import version
from typing import NamedTuple

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from agentsd.compiler.packs.inventory import INVENTORY, MAX_BYTES, SIGNATURE, TOO_LARGE, Refused, check_paths, sealed
from agentsd.compiler.packs.vendored import PACKED_SETTINGS
from agentsd.contracts.errors import Conflict, InvalidInput
from agentsd.manifests.files import LOCK_FILE, SETTINGS_FILE, ProjectFiles
from agentsd.manifests.lock import Lock, read_lock
from agentsd.manifests.pack import PackIdentity
from agentsd.manifests.yaml_writing import write
from agentsd.reconciler.project import Project

README = "README.md"
_PAPERS = (README, "LICENSE", "LICENSE.md", "LICENSE.txt", "NOTICE")


class Built(NamedTuple):
    identity: PackIdentity
    files: dict[str, bytes]


def build(project: Project, key: Ed25519PrivateKey) -> Built:
    """It runs none of the project's code, so the lock must be up to date."""
    identity = project.settings.pack
    if identity is None:
        raise InvalidInput(f"name the pack in {SETTINGS_FILE} first, as in `pack: {{name: my-pack, version: 1.0.0}}`")
    if identity.agentsd is None:
        major, minor = map(int, version("agentsd").split(".")[:2])
        identity = identity.model_copy(update={"agentsd": f">={major}.{minor},<{major}.{minor + 1}"})
    try:
        files = sealed(identity, _files(project), key)
        if sum(map(len, files.values())) > MAX_BYTES:
            raise Refused(TOO_LARGE)
    except Refused as refusal:
        raise InvalidInput(f"the project cannot be packed: {refusal}") from None
    return Built(identity, dict(sorted(files.items())))


def _files(project: Project) -> dict[str, bytes]:
    readings: list[ProjectFiles] = []
    compiled = project.compile(on_read=readings.append)
    read = readings[-1]
    if compiled.revision.packs:
        raise Refused("it uses packs itself")
    if compiled.stale_toolsets:
        raise Refused(
            f"{LOCK_FILE} does not describe the Toolset '{compiled.stale_toolsets[0]}'; run `platform tools lock`"
        )
    wanted = {*read.manifests(), *read.includes, *read.digests, *_PAPERS} - {SETTINGS_FILE, LOCK_FILE}
    paths = sorted(path for path in wanted if (project.root / path).is_file())
    if outside := next((path for path in paths if not read.is_own(path)), None):
        raise Refused(f"{outside} is a link out of the project, or to its secrets")
    check_paths([*paths, SETTINGS_FILE, LOCK_FILE, INVENTORY, SIGNATURE])
    if sum((project.root / path).stat().st_size for path in paths) > MAX_BYTES:
        raise Refused(TOO_LARGE)
    files = {path: (project.root / path).read_bytes() for path in paths}
    files[SETTINGS_FILE] = write(project.settings.model_dump(include=set(PACKED_SETTINGS))).encode()
    used = {name: it for name, it in read_lock(read).toolsets.items() if name in compiled.revision.toolsets}
    files[LOCK_FILE] = Lock(toolsets=used).text().encode()
    if not read.unchanged():
        raise Conflict("the project's files changed while they were read; try again")
    return files
