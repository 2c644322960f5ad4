"""How a bundle's processes start: `python -m agentsd.service.deploy.start FILES HOME ARGUMENT…`.

It brings HOME/project up to date with FILES, and becomes `platform ARGUMENT…` there. The project lies on the volume so
that its state and its workspaces do, wherever in it the manifests put them.
"""

import os
import sys
from pathlib import Path

from agentsd.service.deploy.placing import RECORD, File, place

USER_ID = 10001


def _leave_root(home: Path) -> None:
    """A new volume may belong to root, as on Fly.io. Nothing else is done with root's rights."""
    if os.geteuid() == 0:
        os.chown(home, USER_ID, USER_ID)
        os.setgroups([])
        os.setgid(USER_ID)
        os.setuid(USER_ID)


def _main(source: str, home: str, *arguments: str) -> None:
    if not os.environ.get("PLATFORM_TOKEN", "").strip():
        sys.exit("error: PLATFORM_TOKEN is not set; put it among the secrets, as the bundle's README shows")
    project = Path(home, "project")
    try:
        _leave_root(Path(home))
        project.mkdir(exist_ok=True)
        files = {str(it.relative_to(source)): File.read(it) for it in Path(source).rglob("*") if it.is_file()}
        # The record says what to remove, so it lies where no agent's workspace can hold it.
        outcomes = place(files, project, force=True, record=Path(home, RECORD))
    except OSError as error:
        sys.exit(f"error: {error.filename}: {error.strerror}; {home} must be writable by the user {os.getuid()}")
    for name in (name for name, outcome in outcomes.items() if outcome == "replaced"):
        print(f"{project / name} was changed both here and in the bundle; the former is now {name}~", file=sys.stderr)
    os.chdir(project)
    command = [sys.executable, "-P", "-m", "agentsd_cli", "-C", str(project), *arguments]
    os.execve(sys.executable, command, os.environ | {"HOME": home})


if __name__ == "__main__":
    _main(*sys.argv[1:])
