"""The packs of a project: adding, accepting and removing them. None of a pack's code runs here."""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace
from packaging.version import Version

from agentsd.compiler.packs.inventory import INVENTORY, SIGNATURE, Refused, Verified, sha256, verify
from agentsd.compiler.packs.offers import Offer
from agentsd.compiler.packs.vendored import Pack
from agentsd.contracts.errors import Conflict, InvalidInput, NotFound, check_known, unknown
from agentsd.manifests.diagnostics import ProjectError
from agentsd.manifests.files import PACKS_FOLDER, ProjectFiles
from agentsd.manifests.lock import Pin, read_lock
from agentsd.manifests.settings import DEFAULT_ENVIRONMENT
from agentsd.reconciler.project import Project
from agentsd.service.packs.sources import Source

_FOR_GIT = {
    ".gitattributes": "* -text -filter -ident\n",
    ".gitignore": "!*\n/.*/\n.platform/\n.DS_Store\n",
}
"""A clone must have every file of a pack, byte for byte, whatever the project's own settings for git are."""


class Added(Struct, frozen=True):
    name: str
    version: str
    description: str
    signed_by: str
    source: str
    manifests: list[Offer]

    @classmethod
    def of(cls, pack: Pack) -> "Added":
        identity = pack.verified.identity
        return cls(
            pack.name, identity.version, identity.description, pack.verified.signer, pack.pin.source, pack.offers
        )


class Shelf:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._folder = project.root / PACKS_FOLDER

    def all(self) -> list[Added]:
        return list(map(Added.of, self._project.unchecked().packs))

    def get(self, name: str) -> Added:
        return Added.of(self._pack(name))

    def add(self, source: Source, base: Path, *, force: bool = False, expected: str | None = None) -> str:
        """Add a pack or replace its version, and give its name. `force` allows an older version or another signer."""
        try:
            files = source.fetch(base)
            digests = {path: sha256(content) for path, content in files.items()}
            trusted = self._project.settings.trusted_keys
            verified = verify(files.get(INVENTORY, b""), files.get(SIGNATURE, b""), digests, trusted)
            name = verified.identity.name
            if expected not in (None, name):
                raise Refused(f"it is the pack '{name}', not '{expected}'")
            with self._alone():
                former = self._pins().get(name)
                if former and not force:
                    _check_succession(former, verified)
                pin = Pin(
                    version=verified.identity.version,
                    digest=verified.digest,
                    key=verified.key,
                    source=source.as_pinned(base, self._project.root),
                    ref=source.ref,
                    path=source.path,
                    accepted=former.accepted if former and former.key == verified.key else {},
                )
                self._put(name, files, pin, former)
        except Refused as refusal:
            raise InvalidInput(f"{source.shown} is refused, and nothing was changed: {refusal}") from None
        return name

    def upgrade(self, name: str, ref: str | None, *, force: bool = False) -> bool:
        """Fetch it again from where it came, and say whether that has another pack than the pinned one."""
        pins = self._pins()
        check_known("pack", name, pins)
        source = Source(pins[name].source, ref or pins[name].ref, pins[name].path)
        self.add(source, self._project.root, force=force, expected=name)
        return self._pins()[name].digest != pins[name].digest

    def pending(self, name: str, keys: Sequence[str]) -> list[Offer]:
        """Of these manifests, or else of all, those that still have to be accepted."""
        pack = self._pack(name)
        offers = {offer.key: offer for offer in pack.offers}
        for key in keys:
            check_known("manifest", key, offers)
            if offers[key].state == "excluded":
                raise InvalidInput(f"{key} cannot be accepted: {offers[key].reason}")
        chosen = (offers[key] for key in keys or offers)
        return [it for it in chosen if it.state != "excluded" and it.terms not in (None, pack.pin.accepted.get(it.key))]

    def accept(self, name: str, offers: Sequence[Offer]) -> None:
        """Only what was shown is accepted: a manifest that asks for more by now does not match these terms."""
        with self._changing(name) as accepted:
            accepted |= {offer.key: offer.terms for offer in offers if offer.terms}

    def revoke(self, name: str, keys: Sequence[str]) -> None:
        with self._changing(name) as accepted:
            for key in dict.fromkeys(keys or accepted):
                if accepted.pop(key, None) is None:
                    raise NotFound(unknown("accepted manifest", key, accepted))

    def remove(self, name: str) -> None:
        """It works on a pack that is refused, too."""
        with self._alone():
            present = ProjectFiles(self._project.root).names(PACKS_FOLDER)
            if name not in (known := {*self._pins(), *present}):
                raise NotFound(unknown("pack", name, known))
            self._project.save_pin(name, None)
            if name in present:
                with self._aside() as aside:
                    (self._folder / name).rename(aside / name)

    def on_its_own(self, name: str) -> Path:
        """The pack's folder, to be tested as a project of its own, where none of this project's agents exist."""
        pack = self._pack(name)
        compiled = Project(self._project.root / pack.folder, DEFAULT_ENVIRONMENT).compile()
        if compiled.stale_toolsets:
            raise InvalidInput(f"the pack '{name}' does not describe its tools, so it cannot be tested")
        if any(test.real for test, _ in compiled.tests) and (pending := self.pending(name, ())):
            raise InvalidInput(f"its tests call real tools, so accept {pending[0].key} first: {pack.hint}")
        excluded = [it.key for it in pack.offers if it.state == "excluded" and it.key.startswith(("Toolset", "Agent"))]
        if excluded and any(test.real for test, _ in compiled.tests):
            raise InvalidInput(f"its tests call real tools, and {excluded[0]} cannot be accepted here")
        return self._project.root / pack.folder

    def _pins(self) -> dict[str, Pin]:
        return read_lock(ProjectFiles(self._project.root)).packs

    def _pack(self, name: str) -> Pack:
        packs = {pack.name: pack for pack in self._project.unchecked().packs}
        check_known("pack", name, packs)
        return packs[name]

    def _put(self, name: str, files: Mapping[str, bytes], pin: Pin, former: Pin | None) -> None:
        """A pack that the project then refuses is taken out again. A crash half way leaves one that is refused."""
        target = self._folder / name
        with self._aside() as aside:
            for path, content in files.items():
                (aside / "new" / path).parent.mkdir(parents=True, exist_ok=True)
                (aside / "new" / path).write_bytes(content)
            for file, text in _FOR_GIT.items():
                (aside / file).write_text(text, "utf-8")
                (aside / file).replace(self._folder / file)
            self._project.save_pin(name, pin)
            if os.path.lexists(target):
                target.rename(aside / "old")
            (aside / "new").rename(target)
            try:
                self._project.unchecked()
            except ProjectError as error:
                if its := [it.message for it in error.diagnostics if it.file == f"{PACKS_FOLDER}/{name}"]:
                    shutil.rmtree(target)
                    if os.path.lexists(aside / "old"):
                        (aside / "old").rename(target)
                    self._project.save_pin(name, former)
                    raise Refused(its[0].removeprefix("the pack is refused: ")) from None

    @contextmanager
    def _changing(self, name: str) -> Iterator[dict[str, str]]:
        with self._alone():
            pin = self._pack(name).pin
            yield (accepted := dict(pin.accepted))
            self._project.save_pin(name, replace(pin, accepted=dict(sorted(accepted.items()))))

    @contextmanager
    def _aside(self) -> Iterator[Path]:
        """A hidden folder on the same file system, which goes with all that is in it."""
        if self._folder.is_symlink():
            raise Conflict(f"{PACKS_FOLDER} is a link, and must be a folder of the project")
        self._folder.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".", dir=self._folder) as aside:
            yield Path(aside)

    @contextmanager
    def _alone(self) -> Iterator[None]:
        """Two commands at once would lose one's pin."""
        descriptor = os.open(self._project.root, os.O_RDONLY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            yield
        finally:
            os.close(descriptor)


def _check_succession(former: Pin, new: Verified) -> None:
    was, now, advice = former.version, new.identity.version, "add --force if that is meant"
    if former.key != new.key:
        raise Refused(f"it is signed by '{new.signer}', and version {was} was signed with another key; {advice}")
    if Version(now) < Version(was):
        raise Refused(f"its version {now} is older than the project's {was}; {advice}")
    if Version(now) == Version(was) and former.digest != new.digest:
        raise Refused(f"it differs from the version {was} that the project has; {advice}")
