"""Writes a first project. It never overwrites a file."""

from pathlib import Path

from agentsd.contracts.errors import Conflict
from agentsd.manifests.editor import schema_files

_STARTER = Path(__file__).with_name("starter")
_IGNORED = (".env", ".platform/")


def write_project(root: Path) -> list[str]:
    files = {str(path.relative_to(_STARTER)): path.read_text("utf-8") for path in sorted(_STARTER.rglob("*.yaml"))}
    files |= {
        f"schema/{name}": text for name, text in schema_files().items() if name in ("manifest.json", "platform.json")
    }
    if taken := [name for name in files if (root / name).exists() or (root / name).is_symlink()]:
        raise Conflict(f"{root / taken[0]} already exists, so nothing was written")
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text, "utf-8")
    ignore = root / ".gitignore"
    ignored = ignore.read_bytes() if ignore.exists() else b""
    missing = [line for line in map(str.encode, _IGNORED) if line not in ignored.splitlines()]
    if missing:
        ignore.write_bytes(b"\n".join([*([ignored.rstrip(b"\n")] if ignored else []), *missing, b""]))
    return [*files, *[".gitignore"] * bool(missing)]
