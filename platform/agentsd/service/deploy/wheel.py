"""This very agentsd as a wheel, and the versions of what it runs with.

agentsd is on no package index, so whatever answered to that name there would be a stranger's.
"""

import base64
import csv
import hashlib
import io
import tomllib
import zipfile
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from importlib.metadata import PackageNotFoundError, distribution, distributions, metadata
from pathlib import Path
from typing import NamedTuple

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

import agentsd

_PACKAGE = Path(agentsd.__file__).parent
_ENTRY_POINTS = "[console_scripts]\nplatform = agentsd_cli.main:main\n"
_WHEEL = "Wheel-Version: 1.0\nGenerator: agentsd\nRoot-Is-Purelib: true\nTag: py3-none-any\n"


class Release(NamedTuple):
    version: str
    python: str
    requirements: list[str]
    extras: list[str]
    packages: tuple[Path, Path]
    license: str

    @classmethod
    def running(cls) -> "Release":
        """In a checkout, what was installed of the metadata is older than any `git pull` since."""
        root = _PACKAGE.parents[1]
        if _PACKAGE.parent.name == "platform" and (root / "pyproject.toml").is_file():
            project = tomllib.loads((root / "pyproject.toml").read_text("utf-8"))["project"]
            extras = project["optional-dependencies"]
            optional = [_within(extra, it) for extra, needed in extras.items() for it in needed]
            return cls(
                project["version"],
                project["requires-python"],
                project["dependencies"] + optional,
                list(extras),
                (_PACKAGE, root / "cli" / "agentsd_cli"),
                (root / "LICENSE").read_text("utf-8"),
            )
        found = distribution("agentsd")
        return cls(
            found.version,
            found.metadata["Requires-Python"],
            found.requires or [],
            found.metadata.get_all("Provides-Extra") or [],
            (_PACKAGE, _PACKAGE.with_name("agentsd_cli")),
            found.read_text("licenses/LICENSE") or "",
        )

    @property
    def file_name(self) -> str:
        return f"agentsd-{self.version}-py3-none-any.whl"

    def wheel(self) -> bytes:
        """The same files give the same bytes, so an image's layers stay cached."""
        files = {
            str(path.relative_to(package.parent)): path.read_bytes()
            for package in self.packages
            for path in sorted(package.rglob("*"))
            if path.is_file() and not any(it.startswith((".", "__pycache__")) for it in path.relative_to(package).parts)
        }
        metadata = [
            f"Metadata-Version: 2.1\nName: agentsd\nVersion: {self.version}\nRequires-Python: {self.python}\n",
            *(f"Provides-Extra: {it}\n" for it in self.extras),
            *(f"Requires-Dist: {it}\n" for it in self.requirements),
        ]
        info = f"agentsd-{self.version}.dist-info"
        texts = {"METADATA": "".join(metadata), "WHEEL": _WHEEL, "entry_points.txt": _ENTRY_POINTS}
        files |= {f"{info}/{name}": it.encode() for name, it in (texts | {"licenses/LICENSE": self.license}).items()}
        record, packed = io.StringIO(), io.BytesIO()
        rows = ((name, _hash(content), len(content)) for name, content in files.items())
        csv.writer(record).writerows([*rows, (f"{info}/RECORD", "", "")])
        with zipfile.ZipFile(packed, "w") as archive:
            for name, content in (files | {f"{info}/RECORD": record.getvalue().encode()}).items():
                archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
        return packed.getvalue()

    def lacks(self, extra: str) -> bool:
        """Whether a package of that extra is not installed here."""
        needed = (
            it for it in map(Requirement, self.requirements) if it.marker and it.marker.evaluate({"extra": extra})
        )
        return not all(any(distributions(name=it.name)) for it in needed)

    def pins(self, extras: Iterable[str]) -> dict[str, str]:
        """The installed version of each package that it needs with these extras. One that is not here is left to pip,
        as is one that no longer meets its requirement."""
        pins: dict[str, str] = {}
        described = cache(metadata)  # reading one parses its whole README
        pending, seen = [("agentsd", extra) for extra in ("", *extras)], set()
        while pending:
            name, extra = wanted = pending.pop()
            if wanted in seen:
                continue
            seen.add(wanted)
            requirements = self.requirements if name == "agentsd" else described(name).get_all("Requires-Dist", [])
            for it in map(Requirement, requirements):
                if it.marker and not it.marker.evaluate({"extra": extra}):
                    continue
                with suppress(PackageNotFoundError):
                    if (needed := canonicalize_name(it.name)) != "agentsd":
                        if not it.specifier.contains(version := described(needed)["Version"], prereleases=True):
                            continue
                        pins[needed] = Version(version).public
                    pending += [(needed, inner) for inner in ("", *it.extras)]
        return dict(sorted(pins.items()))


def _within(extra: str, requirement: str) -> str:
    package, _, condition = requirement.partition("; ")
    return f'{package}; {f"({condition}) and " if condition else ""}extra == "{extra}"'


def _hash(content: bytes) -> str:
    return f"sha256={base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b'=').decode()}"
