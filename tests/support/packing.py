"""An author's project, the packs made of it, and a project that trusts the author."""

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from agentsd.compiler.packs.inventory import public_key
from agentsd.reconciler.project import Project
from agentsd.service.packs.archives import archive
from agentsd.service.packs.building import build
from agentsd.service.packs.shelf import Shelf
from agentsd.service.packs.sources import Source
from tests.support.sandbox import Sandbox

HELLO = "{kind: Skill, name: hello, steps: {say: {value: '{{ vars.word }}'}}}"


class Author(Sandbox):
    def __init__(self, user, name="acme"):
        super().__init__(user.root.with_name(f"author-of-{name}"))
        self.user, self.name = user, name
        self.key = Ed25519PrivateKey.from_private_bytes(b"k" * 32)
        self.trust = f"trusted_keys: {{ann: '{public_key(self.key)}'}}\n"
        user.write("platform.yaml", self.trust)
        self.manifests(HELLO)
        self.version("1.0.0")

    def version(self, version, more="", word="hi"):
        self.write("platform.yaml", f"pack: {{name: {self.name}, version: {version}, {more}}}\nvars: {{word: {word}}}")

    def files(self):
        return build(Project(self.root), self.key).files

    def packed(self, files=None):
        (file := self.root / f"{self.name}.pack").write_bytes(archive(files or self.files()))
        return file

    @property
    def shelf(self):
        return Shelf(Project(self.user.root))

    def add(self, source=None, ref=None, path=None, **options):
        return self.shelf.add(Source(str(source or self.packed()), ref, path), self.user.root, **options)

    def accept(self, *keys):
        self.shelf.accept(self.name, self.shelf.pending(self.name, keys))

    def states(self):
        return {it.key: it.state for it in self.shelf.get(self.name).manifests}
