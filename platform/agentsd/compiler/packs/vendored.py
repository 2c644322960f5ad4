"""The packs in `packs.d/`. Each is verified anew whenever the project is compiled."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from agentsd.compiler.cache import ParseCache
from agentsd.compiler.gathering import Gathering
from agentsd.compiler.origin import Origin
from agentsd.compiler.packs import inventory
from agentsd.compiler.packs.inventory import INVENTORY, SIGNATURE, Refused, Verified
from agentsd.compiler.packs.offers import Host, Offer, Offering
from agentsd.compiler.project import read_settings
from agentsd.compiler.revision import Resource, resource_key
from agentsd.contracts.errors import suggestion
from agentsd.manifests.diagnostics import Diagnostic, ProjectError
from agentsd.manifests.documents import Document
from agentsd.manifests.files import LOCK_FILE, PACKS_FOLDER, SETTINGS_FILE, ProjectFiles
from agentsd.manifests.lock import Lock, Pin, read_lock
from agentsd.manifests.places import Problem
from agentsd.manifests.settings import Settings
from agentsd.policy.globs import is_glob

PACKED_SETTINGS = frozenset(("vars", "skill_folders"))


class Pack:
    """Raises Refused unless the folder holds exactly the pack that is pinned, and the project trusts it."""

    def __init__(
        self, name: str, files: ProjectFiles, settings: Settings, pin: Pin | None, lock: Lock, cache: ParseCache
    ) -> None:
        self.name = name
        self.folder = f"{PACKS_FOLDER}/{name}"
        if pin is None:
            raise Refused(f"{LOCK_FILE} does not pin it; restore that file, or run `platform add {self.folder}`")
        if not os.path.lexists(files.root / self.folder):
            raise Refused(f"{LOCK_FILE} pins it, but it is missing; restore it, or run `platform pack remove {name}`")
        if (files.root / PACKS_FOLDER).is_symlink() or (files.root / self.folder).is_symlink():
            raise Refused("its folder is a link")
        self.pin = pin
        self.verified = _verify(files, self.folder, settings.trusted_keys)
        if (self.verified.digest, self.verified.key, self.verified.identity.name) != (pin.digest, pin.key, name):
            raise Refused(f"it is not the one that {LOCK_FILE} pins; restore it, or add it with `platform add`")
        inside = ProjectFiles(files.root / self.folder)
        own = read_settings(inside, cache)
        if stray := sorted(own.model_fields_set - PACKED_SETTINGS):
            raise Refused(f"its {SETTINGS_FILE} sets `{stray[0]}`, which only a project may")
        given = settings.packs[name].vars if name in settings.packs else {}
        self.unknown_vars = sorted(given.keys() - own.vars.keys())
        self.origin = Origin(inside, own.vars | given, [lock, read_lock(inside)], cache, f"{self.folder}/")
        self.documents: dict[str, Document] = {}
        for document in self.origin.documents(own.skill_folders):
            key = resource_key(document.data["kind"], str(document.data.get("name")))
            if document.data["kind"] != "Test" and self.documents.setdefault(key, document) is not document:
                raise Refused(f"it defines {key} twice")
        self.offering = Offering(self.documents, own.vars, self.verified.files, pin.accepted)
        self.offers: list[Offer] = []

    def record(self) -> Resource:
        """What the revision keeps of it, and so what a plan shows."""
        spec = {
            "kind": "Pack",
            "name": self.name,
            "version": self.verified.identity.version,
            "signed_by": self.verified.signer,
            "digest": self.verified.digest,
            "brings": [it.key for it in self.offers if it.state == "taken"],
            "left_out": {it.key: it.reason for it in self.offers if it.state != "taken"},
        }
        return Resource({field: value for field, value in spec.items() if value})

    def missed_by(self, errors: Sequence[Diagnostic]) -> Iterator[Diagnostic]:
        """A word on each waiting manifest that an error may be about."""
        words = set(re.findall(r"[\w-]+", " ".join(it.message for it in errors)))
        for offer in self.offers:
            if offer.state == "waiting" and offer.key.partition("/")[2] in words:
                message = f"{offer.key} of the pack '{self.name}' is left out: {offer.reason}"
                yield Diagnostic(
                    severity="warning", file=f"{self.folder}/{offer.file}", message=message, hint=self.hint
                )

    @property
    def hint(self) -> str:
        return f"review it with `platform pack accept {self.name}`"


def digests_in(files: ProjectFiles, folder: str) -> dict[str, str]:
    """Of each file in a pack's folder."""
    root, size = files.root / folder, 0
    paths = files.tree(folder, inventory.is_litter, inventory.MAX_FILES + 1)
    inventory.check_paths(paths)
    for path in paths:
        if (root / path).is_symlink():
            raise Refused(f"{path!r} is a link")
        if (size := size + (root / path).lstat().st_size) > inventory.MAX_BYTES:
            raise Refused(inventory.TOO_LARGE)
    return {path: files.digest(f"{folder}/{path}", inventory.MAX_BYTES) for path in paths}


def _verify(files: ProjectFiles, folder: str, trusted: Mapping[str, str]) -> Verified:
    found = digests_in(files, folder)
    listing, signature = (
        Path(files.root, folder, it).read_bytes() if it in found else b"" for it in (INVENTORY, SIGNATURE)
    )
    return inventory.verify(listing, signature, found, trusted)


def gather_packs(
    own: Origin, settings: Settings, pins: Mapping[str, Pin], lock: Lock, found: Gathering, cache: ParseCache
) -> list[Pack]:
    """Add what the project takes of each pack to its own manifests. One that is refused fails the whole project."""
    names = sorted({*own.files.names(PACKS_FOLDER), *pins})
    packs, refusals = [], []
    for name in names:
        try:
            packs.append(Pack(name, own.files, settings, pins.get(name), lock, cache))
        except (Refused, ProjectError, OSError) as error:
            cause = error.diagnostics[0].headline if isinstance(error, ProjectError) else error
            refusals.append(Diagnostic(file=f"{PACKS_FOLDER}/{name}", message=f"the pack is refused: {cause}"))
    host = Host(set(found.documents), dict(_globs(found.resources)))
    bringers: dict[str, Pack] = {}
    for pack in packs:
        pack.offers = pack.offering.offers(host)
        for key in (it.key for it in pack.offers if it.state in ("taken", "changed")):
            if (other := bringers.setdefault(key, pack)) is not pack:
                message = f"the packs '{other.name}' and '{pack.name}' both bring {key}"
                refusals += [Diagnostic(file=it.folder, message=message) for it in (other, pack)]
    if refusals:
        raise ProjectError(refusals)
    for name in sorted(settings.packs.keys() - set(names)):
        message = f"`packs` names '{name}', which has not been added"
        own.remarks.append(Diagnostic(severity="warning", file=SETTINGS_FILE, message=message))
    for pack in packs:
        for var in pack.unknown_vars:
            message, hint = f"the pack '{pack.name}' has no var '{var}'", suggestion(var, pack.offering.vars)
            own.problems.append(Diagnostic(file=SETTINGS_FILE, message=message, hint=hint))
        for offer in pack.offers:
            if offer.state == "taken":
                found.add(pack.documents[offer.key], pack.origin)
            elif offer.state == "changed":
                message = f"{offer.key} now asks for something other than was accepted"
                pack.origin.report(pack.documents[offer.key], [Problem(("name",), message, pack.hint)])
                found.documents[offer.key] = pack.documents[offer.key]  # so that naming it is no second error
    return packs


def _globs(resources: Mapping[str, Resource]) -> Iterator[tuple[str, str]]:
    for key, resource in resources.items():
        for rule in (*resource.spec.get("grants", ()), *resource.spec.get("rules", ())):
            if isinstance(rule, dict):
                yield from ((pattern, key) for pattern in rule.get("allow", ()) if is_glob(pattern))
