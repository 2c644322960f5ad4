"""A pack as one file: a zip archive, or a Python wheel that holds one. The same files always give the same bytes."""

import base64
import hashlib
import io
import stat
import zipfile
import zlib
from collections.abc import Mapping

from agentsd.compiler.packs.inventory import INVENTORY, MAX_BYTES, TOO_LARGE, Refused, check_paths
from agentsd.manifests.pack import PackIdentity

SUFFIX = ".pack"
MAX_ARCHIVE_BYTES = MAX_BYTES + (8 << 20)


def archive(files: Mapping[str, bytes]) -> bytes:
    """Nothing is compressed, since versions of zlib differ in what they write."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as zipped:
        for path, content in files.items():
            entry = zipfile.ZipInfo(path)
            entry.create_system, entry.external_attr = 3, (stat.S_IFREG | 0o644) << 16
            zipped.writestr(entry, content)
    return buffer.getvalue()


def wheel(identity: PackIdentity, packed: bytes, readme: bytes) -> tuple[str, bytes]:
    """Its file name and content. The archive is its only payload, so installing it brings no code to import."""
    package = f"agentsd_pack_{identity.name.replace('-', '_')}"
    about = f"{package}-{identity.version}.dist-info"
    headers = {
        "Metadata-Version": "2.1",
        "Name": package.replace("_", "-"),
        "Version": identity.version,
        "Summary": " ".join(identity.description.split()) or "A pack for agentsd.",
        "Description-Content-Type": "text/markdown",
    }
    usage = f"Add it to a project with `platform add {headers['Name']}`.\n".encode()
    metadata = "".join(f"{name}: {value}\n" for name, value in headers.items()) + "\n"
    files = {
        f"{package}/{identity.name}{SUFFIX}": packed,
        f"{about}/METADATA": metadata.encode() + (readme or usage),
        f"{about}/WHEEL": b"Wheel-Version: 1.0\nGenerator: agentsd\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    record = "".join(f"{path},sha256={_hash(content)},{len(content)}\n" for path, content in files.items())
    files[f"{about}/RECORD"] = f"{record}{about}/RECORD,,\n".encode()
    return f"{package}-{identity.version}-py3-none-any.whl", archive(files)


def _hash(content: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip("=")


def unpack(packed: bytes) -> dict[str, bytes]:
    """The files of an archive, or of the one in a wheel. Nothing is written anywhere."""
    files = _members(packed, MAX_ARCHIVE_BYTES)
    inner = [path for path in files if path.endswith(SUFFIX)]
    if INVENTORY not in files and len(inner) == 1:
        files = _members(files[inner[0]], MAX_BYTES)
    if sum(map(len, files.values())) > MAX_BYTES:
        raise Refused(TOO_LARGE)
    return files


def _members(packed: bytes, limit: int) -> dict[str, bytes]:
    try:
        with zipfile.ZipFile(io.BytesIO(packed)) as zipped:
            entries = zipped.infolist()
            check_paths([entry.orig_filename for entry in entries])
            if sum(entry.file_size for entry in entries) > limit:
                raise Refused(TOO_LARGE)
            return {entry.filename: _read(zipped, entry) for entry in entries}
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, OverflowError) as error:
        raise Refused(f"it is not an archive that `platform pack` wrote, or is damaged: {error}") from None


def _read(zipped: zipfile.ZipFile, entry: zipfile.ZipInfo) -> bytes:
    """No more is inflated than the entry declares, which `zipfile` can promise only for these two methods."""
    if stat.S_IFMT(entry.external_attr >> 16) not in (0, stat.S_IFREG):
        raise Refused(f"{entry.filename!r} is a link, or otherwise no plain file")
    if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise Refused(f"{entry.filename!r} is compressed in an unusual way")
    with zipped.open(entry) as member:
        return member.read(entry.file_size)
